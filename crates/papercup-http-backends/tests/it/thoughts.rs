//! Reasoning that a server leaves in the reply's text.

use papercup_testkit::model::Reply;

use crate::rig::{Api, Rig, upper};

fn in_pieces(text: &str, length: usize) -> Reply {
    let letters: Vec<_> = text.chars().collect();
    Reply::deltas(letters.chunks(length).map(String::from_iter))
}

#[tokio::test]
async fn a_thought_is_no_part_of_the_reply_however_it_is_cut() {
    let mut rig = Rig::new(Api::Compat).await;
    for (written, shown) in [
        ("<think>\nIs 2 < 3? </b> Yes.\n</think>\n\nIt is.", "It is."),
        ("\n<think></think>Yes.", "Yes."),
        ("<think>One.</think>\n<think>Two.</think> Three.", "Three."),
        ("<thought>Hm.</thought>Gut.", "Gut."),
        ("[THINK]Hm.[/THINK]Oui.", "Oui."),
        ("◁think▷嗯◁/think▷好。", "好。"),
        ("<think>It never ends", ""),
        ("Models write `<think>` and `</think>`.", "Models write `<think>` and `</think>`."),
        ("```\n<think>\nx\n</think>\n```", "```\n<think>\nx\n</think>\n```"),
        ("<thinker> is a tag.", "<thinker> is a tag."),
        ("<th", "<th"),
        ("    indented", "    indented"),
    ] {
        for length in [1, 2, 3, 5, 1000] {
            rig.server.otherwise(in_pieces(written, length));
            assert_eq!(rig.chat("Well?").await.text, shown, "{written:?} in pieces of {length}");
        }
    }
}

#[tokio::test]
async fn each_message_of_a_turn_may_think_and_the_model_gets_its_thoughts_back() {
    let mut rig = Rig::new(Api::Compat).await;
    let first =
        Reply::text("<think>A tool.</think>").and_tool("upper", serde_json::json!({"word": "a"}));
    rig.server.otherwise(first.then(upper("b")).then(Reply::text("<think>Done.</think>AB")));
    assert_eq!(rig.chat("Shout.").await.text, "AB");
    assert!(rig.server.last_request().contains("<think>A tool.</think>"));
}

#[tokio::test]
async fn a_thought_that_the_servers_template_has_opened_is_left_out_too() {
    let written = in_pieces("Let me see.\n</think>\n\nYes.", 3);
    let mut known = Rig::with(Api::Compat, |it| it.model = Some("Qwen/QwQ-32B".into())).await;
    known.server.otherwise(written.clone());
    assert_eq!(known.chat("Well?").await.text, "Yes.");
    known.server.otherwise(Reply::text("No thought."));
    assert_eq!(known.chat("Well?").await.text, "No thought.");

    // Of any other model, that is known only once it has happened.
    let mut other = Rig::new(Api::Compat).await;
    other.server.otherwise(written);
    other.chat("Well?").await;
    assert_eq!(other.chat("Well?").await.text, "Yes.");
}
