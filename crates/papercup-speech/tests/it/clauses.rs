use papercup_speech::{Clauses, ReplyLanguage};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn split<'a>(chunks: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut clauses = Clauses::default();
    let mut all: Vec<_> = chunks.into_iter().flat_map(|chunk| clauses.push(chunk)).collect();
    all.extend(clauses.flush());
    all
}

/// `expected` has a `¦` between clauses.
#[track_caller]
fn check(markdown: &str, expected: &str) {
    assert_eq!(Clauses::split(markdown).join("¦"), expected);
}

#[test]
fn the_opening_is_short_and_the_rest_are_sentences() {
    check(
        "I found the bug, and it is small. It was in the parser, which is old. Shall I fix it?",
        "I found the bug,¦and it is small.¦It was in the parser, which is old.¦Shall I fix it?",
    );
    check(
        "The last nightly build failed because a test hung.",
        "The last nightly build failed¦because a test hung.",
    );
    check("Sure, I can do that, if you like, today.", "Sure,¦I can do that,¦if you like, today.");
}

#[test]
fn a_clause_is_released_without_waiting_for_more() {
    let mut clauses = Clauses::default();
    assert_eq!(clauses.push("Hello there. "), ["Hello there."]);
    assert!(clauses.push("Let me look").is_empty());
    assert_eq!(clauses.flush(), ["Let me look"]);
    assert!(clauses.flush().is_empty());
    assert_eq!(clauses.push("Found it, "), ["Found it,"]);
}

#[test]
fn dots_within_words_end_nothing() {
    let sentence =
        "Ask Dr. Smith or J. Doe about 3.14, main.rs, v1.2.3 and example.com, e.g. today.";
    check(
        &format!("Here is the plan. {sentence} Go."),
        &format!("Here is the plan.¦{sentence}¦Go."),
    );
    check("It took 5 ms. Good.", "It took 5 ms.¦Good.");
    check("42.", "42.");
}

#[test]
fn markup_is_not_read_out() {
    check(
        "# Result\n\n**All good, _really_.** ~~No~~ `cargo test` ran.",
        "Result¦All good,¦really.¦No cargo test ran.",
    );
    check(
        "1. First\n2. Second\n   - [x] nested\n> quoted\n\n---\n",
        "First¦Second¦Done: nested.¦quoted",
    );
    check("See [the docs. Now](https://a.example/x_y).", "See the docs. Now.");
    check("| Name | Age |\n|---|:-:|\n| Rust | 11 |\n", "Name, Age,¦Rust, 11,");
    check("snake_case<br>Vec<String> &amp; 2 * 3", "snake_case Vec String & 2 * 3");
    check("Done. - 5 degrees", "Done.¦- 5 degrees");
}

#[test]
fn code_addresses_and_ids_are_left_on_the_screen() {
    check("Run:\n```sh\nrm x. y\n\n~~~\n```\nThen rest.", "Run:¦The code is on screen.¦Then rest.");
    check("- item\n  ````\n  ```\n  code\n  ````\nEnd", "item¦The code is on screen.¦End");
    check("Open https://example.com/a?b=1. Nice 🎉", "Open the link on screen.¦Nice");
    check("Commit 4f9a2c71be03d5e8a6b1 landed.", "Commit shown on screen landed.");
    check("Id `123e4567-e89b-12d3-a456-426614174000` left.", "Id shown on screen left.");
    check("Drop toolu_01XFDUDYJgAACzvnp7VoVoYEL.", "Drop the ID on screen.");
    check("Cut off:\n```\nlet x", "Cut off:¦The code is on screen.");
    for kept in ["Pi is 3.14159265358979323846.", "Call getUserByIdOrNameV2.", "Use a[x]."] {
        check(kept, kept);
    }
}

#[test]
fn many_things_on_the_screen_make_no_chatter() {
    check(&"https://a.example/1\n".repeat(9), "the link on screen¦more on screen");
    check(&"```\nx\n```\n".repeat(9), "The code is on screen.¦More on screen.");
    check(
        &"- 4f9a2c71be03d5e8a6b1 fix it\n".repeat(4),
        "the ID on screen, fix it¦more on screen, fix it¦fix it¦fix it",
    );
    check(
        &"See https://a.example now.\n".repeat(3),
        "See the link on screen now.¦See the link now.¦See the link now.",
    );
}

#[test]
fn a_status_is_said_with_what_it_is_about() {
    check("✅ Build\n❌ Lint", "OK: Build.¦Failed: Lint.");
    check("✅ build ❌ lint", "OK: build. Failed: lint.");
    check("build ✔️ lint ✖️", "build OK, lint failed.");
    check("| Build | ✅ | ✅ |\n| Lint | ❌ | ⏳ |", "Build, OK, OK.¦Lint, failed, pending.");
    check("- [x] one\n- [ ] two\n[X] three", "Done: one.¦To do: two.¦Done: three.");
    check(
        "Lint (❌)\n:x: types\n× adds\n√ divides",
        "Lint failed.¦Failed: types.¦Failed: adds.¦OK: divides.",
    );
    check("❌ Failed\nDone ✅✅🎉\n0 failed ✅", "Failed.¦Done.¦0 failed OK.");
    check("Build: ✅ Tests: ❌", "Build:¦OK, Tests:¦failed.");
    check("Type `[x]` there", "Type [x] there");
}

#[test]
fn added_words_are_in_the_language_of_the_reply() {
    check(
        "Ich habe den Fehler in der Datei behoben.\n❌ Lint\n```\nx\n```",
        "Ich habe den Fehler¦in der Datei behoben.¦Fehlgeschlagen: Lint.¦\
         Der Code steht auf dem Bildschirm.",
    );
    check("빌드 ✅\n테스트 ❌", "빌드 성공.¦테스트 실패.");
}

#[test]
fn added_words_tell_statuses_apart_and_keep_the_callers_voice() {
    let codes = "en ar cs de es fr hi id it ja ko nl pl pt ru sv tr uk zh fi hu el th";
    let reply = "✅\n❌\n⚠\n[ ]\n⏳\n⏭\n🟢\n🔴\nhttps://a.b\n4f9a2c71be03d5e8a6b1\n```\n```\n```\n";
    for code in codes.split(' ') {
        let mut language = ReplyLanguage::new(Some(code));
        let mut clauses = Clauses::new(language.clone()).push(reply);
        for clause in &clauses {
            assert_eq!(language.follow(clause), Some(code), "{clause}");
        }
        clauses.sort();
        clauses.dedup();
        assert_eq!(clauses.len(), 12, "{clauses:?}");
    }
}

#[test]
fn a_figure_is_not_cut_from_its_unit() {
    check(
        "Our new yearly hosting contract now costs us roughly $2.5 million, sadly.",
        "Our new yearly hosting contract now costs us roughly $2.5 million,¦sadly.",
    );
}

#[test]
fn sentences_end_in_other_scripts() {
    check(
        "好的，我来看看这个问题。测试通过了，没有错误！「真的？」是的",
        "好的，¦我来看看这个问题。¦测试通过了，没有错误！¦「真的？」¦是的",
    );
    check("请看https://example.com的说明。", "请看 链接（见屏幕） 的说明。");
    check("提交4f9a2c71be03d5e8a6b1已合并。", "提交 编号（见屏幕） 已合并。");
    check("안녕하세요. 테스트가 통과했습니다.", "안녕하세요.¦테스트가 통과했습니다.");
}

#[test]
fn korean_and_japanese_open_early_at_the_end_of_a_phrase() {
    check(
        "테스트를 모두 실행하고 결과를 알려 드릴게요.",
        "테스트를 모두 실행하고¦결과를 알려 드릴게요.",
    );
    check(
        "지금 로그를 확인하고 있는데 오류가 많네요.",
        "지금 로그를 확인하고 있는데¦오류가 많네요.",
    );
    check(
        "main.rs를 고쳤습니다.다음은 v1.2.3입니다!좋아요",
        "main.rs를 고쳤습니다.¦다음은 v1.2.3입니다!¦좋아요",
    );
    check(
        "設定ファイルの読み込みで問題が起きています。次にテストを実行します。",
        "設定ファイルの読み込みで¦問題が起きています。¦次にテストを実行します。",
    );
    check("好的,我改了main.rs文件.版本是1.2吗?是", "好的,¦我改了main.rs文件.¦版本是1.2吗?¦是");
}

#[test]
fn operators_are_kept_and_bare_addresses_are_not() {
    check("It checks `a == b || c`.", "It checks a == b || c.");
    check(
        "See github.com/acme/app/pull/12, or `docs.old/a.md`.",
        "See the link on screen,¦or docs.old/a.md.",
    );
}

#[test]
fn endless_text_is_released_in_bounded_clauses() {
    for unit in ["word ", "字", "[a ", "`a `` ", "x", "> ", "。", "字)", "*"] {
        let text = unit.repeat(200_000 / unit.len());
        let clauses = split([text.as_str()]);
        assert!(clauses.iter().all(|clause| clause.len() < 600), "{unit}");
        if unit.starts_with(['w', '字']) {
            assert_eq!(clauses.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}

const PIECES: [&str; 39] = [
    "word",
    "and",
    "the",
    "Dr.",
    "3.14",
    "1.",
    ".",
    ",",
    "?",
    " ",
    " ",
    " ",
    " ",
    "\n",
    "\r\n",
    "**",
    "_",
    "`",
    "```",
    "~~~",
    "[",
    "](",
    ")",
    "|",
    "# ",
    "<b>",
    "https://a.b",
    "字",
    "。",
    "を",
    "하고",
    "있다",
    "||",
    "a.io/",
    "🎉",
    "✅",
    "[x]",
    "→",
    "4f9a2c71be03d5e8a6b1",
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn chunking_changes_nothing(
        pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..200),
        cuts in prop::collection::vec(any::<bool>(), 1..20),
    ) {
        let text = pieces.concat();
        let mut cuts = cuts.into_iter().cycle();
        let whole = split([text.as_str()]);
        prop_assert_eq!(&split(text.split_inclusive(|_| cuts.next() == Some(true))), &whole);
        prop_assert!(whole.iter().all(|clause| clause.contains(char::is_alphanumeric)));
    }
}
