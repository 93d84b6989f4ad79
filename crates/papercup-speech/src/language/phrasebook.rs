//! The words that stand in for what cannot be read aloud, in each language.

/// Something that is said in place of a symbol, a link, an id or a code block.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Term {
    Ok,
    Failed,
    Warning,
    Done,
    ToDo,
    Pending,
    Skipped,
    Green,
    Red,
    /// An arrow between two things.
    To,
    Link,
    Id,
    /// Follows `Link` or `Id`.
    OnScreen,
    /// A whole sentence, without its full stop.
    CodeOnScreen,
    MoreOnScreen,
}

const TERMS: usize = Term::MoreOnScreen as usize + 1;

/// For the other languages. Longer English would make the reply change its voice.
#[rustfmt::skip]
const NEUTRAL: [&str; TERMS] = [
    "OK", "error", "warning", "OK", "TODO", "pending", "skipped", "green", "red", ",",
    "link", "ID", "", "code", "etc",
];

/// In the order of [`Term`].
#[rustfmt::skip]
const PHRASEBOOK: [(&str, [&str; TERMS]); 19] = [
    ("en", ["OK", "failed", "warning", "done", "to do", "pending", "skipped", "green", "red", "to",
        "the link", "the ID", " on screen", "The code is on screen", "more on screen"]),
    ("ar", ["تم بنجاح", "فشل", "تحذير", "تم", "لم يُنجز", "قيد الانتظار", "تم التخطي", "أخضر", "أحمر", "إلى",
        "الرابط", "المعرّف", " على الشاشة", "الكود على الشاشة", "المزيد على الشاشة"]),
    ("cs", ["v pořádku", "selhalo", "varování", "hotovo", "zbývá", "čeká", "přeskočeno", "zelená", "červená", "na",
        "odkaz", "ID", " na obrazovce", "Kód je na obrazovce", "další na obrazovce"]),
    ("de", ["in Ordnung", "fehlgeschlagen", "Warnung", "erledigt", "offen", "ausstehend", "übersprungen", "grün", "rot", "zu",
        "Link", "ID", " auf dem Bildschirm", "Der Code steht auf dem Bildschirm", "mehr auf dem Bildschirm"]),
    ("es", ["correcto", "falló", "aviso", "hecho", "por hacer", "pendiente", "omitido", "verde", "rojo", "a",
        "el enlace", "el identificador", " en pantalla", "El código está en pantalla", "más en pantalla"]),
    ("fr", ["réussi", "échec", "attention", "terminé", "à faire", "en attente", "ignoré", "vert", "rouge", "vers",
        "le lien", "l'identifiant", " à l'écran", "Le code est à l'écran", "la suite à l'écran"]),
    ("hi", ["ठीक", "विफल", "चेतावनी", "हो गया", "बाकी", "लंबित", "छोड़ा गया", "हरा", "लाल", "से",
        "लिंक", "आईडी", " (स्क्रीन पर)", "कोड स्क्रीन पर है", "बाकी स्क्रीन पर है"]),
    ("id", ["berhasil", "gagal", "peringatan", "selesai", "belum", "tertunda", "dilewati", "hijau", "merah", "ke",
        "tautan", "ID", " di layar", "Kodenya ada di layar", "selebihnya di layar"]),
    ("it", ["riuscito", "fallito", "attenzione", "completato", "da fare", "in attesa", "saltato", "verde", "rosso", "a",
        "il link", "l'identificativo", " sullo schermo", "Il codice è sullo schermo", "altro sullo schermo"]),
    ("ja", ["成功", "失敗", "注意", "完了", "これから", "保留", "スキップ", "緑", "赤", "から",
        "リンク", "ID", "（画面に表示）", "コードは画面にあります", "続きは画面にあります"]),
    ("ko", ["성공", "실패", "주의", "완료", "할 일", "대기 중", "건너뜀", "초록", "빨강", "에서",
        "링크", "아이디", " (화면에 표시)", "코드는 화면에 있습니다", "나머지는 화면에 있습니다"]),
    ("nl", ["in orde", "mislukt", "waarschuwing", "klaar", "te doen", "in afwachting", "overgeslagen", "groen", "rood", "naar",
        "de link", "de ID", " op het scherm", "De code staat op het scherm", "meer op het scherm"]),
    ("pl", ["w porządku", "błąd", "ostrzeżenie", "gotowe", "do zrobienia", "oczekuje", "pominięto", "zielony", "czerwony", "na",
        "link", "identyfikator", " na ekranie", "Kod jest na ekranie", "więcej na ekranie"]),
    ("pt", ["certo", "falhou", "aviso", "feito", "a fazer", "pendente", "ignorado", "verde", "vermelho", "para",
        "o link", "o identificador", " na tela", "O código está na tela", "mais na tela"]),
    ("ru", ["успешно", "ошибка", "внимание", "готово", "предстоит", "в ожидании", "пропущено", "зелёный", "красный", "на",
        "ссылка", "идентификатор", " на экране", "Код на экране", "остальное на экране"]),
    ("sv", ["godkänt", "misslyckades", "varning", "klart", "att göra", "väntar", "överhoppat", "grönt", "rött", "till",
        "länken", "ID", " på skärmen", "Koden finns på skärmen", "mer på skärmen"]),
    ("tr", ["tamam", "başarısız", "uyarı", "bitti", "yapılacak", "bekliyor", "atlandı", "yeşil", "kırmızı", ",",
        "bağlantı", "kimlik", " (ekranda)", "Kod ekranda", "devamı ekranda"]),
    ("uk", ["успішно", "помилка", "увага", "готово", "зробити", "очікує", "пропущено", "зелений", "червоний", "на",
        "посилання", "ідентифікатор", " на екрані", "Код на екрані", "решта на екрані"]),
    ("zh", ["通过", "失败", "警告", "已完成", "待办", "等待中", "已跳过", "绿色", "红色", "到",
        "链接", "编号", "（见屏幕）", "代码在屏幕上", "其余见屏幕"]),
];

impl Term {
    /// In the language with this code.
    pub(crate) fn in_language(self, code: &str) -> &'static str {
        let known = PHRASEBOOK.iter().find(|(language, _)| *language == code);
        known.map_or(&NEUTRAL, |(_, terms)| terms)[self as usize]
    }
}
