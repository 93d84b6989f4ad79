use papercup_speech::Clauses;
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
    check("1. First\n2. Second\n   - [x] nested\n> quoted\n\n---\n", "First¦Second¦nested¦quoted");
    check("See [the docs. Now](https://a.example/x_y).", "See the docs. Now.");
    check("| Name | Age |\n|---|:-:|\n| Rust | 11 |\n", "Name, Age,¦Rust, 11,");
    check("snake_case<br>Vec<String> &amp; 2 * 3", "snake_case Vec String & 2 * 3");
    check("Done. - 5 degrees", "Done.¦- 5 degrees");
}

#[test]
fn code_addresses_ids_and_emoji_are_not_spoken() {
    check("Run:\n```sh\nrm x. y\n\n~~~\n```\nThen rest.", "Run:¦Then rest.");
    check("- item\n  ````\n  ```\n  code\n  ````\nEnd", "item¦End");
    check("Open https://example.com/a?b=1. Done ✅🎉", "Open.¦Done");
    check("Commit 4f9a2c71be03d5e8a6b1 landed.", "Commit landed.");
    check("Id `123e4567-e89b-12d3-a456-426614174000` left.", "Id left.");
    check("Cut off:\n```\nlet x", "Cut off:");
}

#[test]
fn sentences_end_in_other_scripts() {
    check(
        "好的，我来看看这个问题。测试通过了，没有错误！「真的？」是的",
        "好的，¦我来看看这个问题。¦测试通过了，没有错误！¦「真的？」¦是的",
    );
    check("请看https://example.com的说明。", "请看 的说明。");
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
    check("See github.com/acme/app/pull/12, or `docs.old/a.md`.", "See,¦or docs.old/a.md.");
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

const PIECES: [&str; 35] = [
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
