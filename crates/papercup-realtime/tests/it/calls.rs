use papercup_realtime::{Delivery, Eagerness, Event, RATE, State, TurnDetection, Update, Wording};
use papercup_testkit::realtime::{RealtimeServer, Response, tone};
use serde_json::json;

use crate::rig::{Rig, ms};

#[tokio::test]
async fn work_is_delegated_steered_and_its_result_spoken() {
    let mut rig = Rig::start().await;
    rig.server.when("Hello", Response::say("Hi."));
    rig.server.when("Fix", Response::delegate("fix <main>"));
    rig.server.when("Also", Response::delegate("also the docs"));
    rig.server.when("still working", Response::say("Will do."));
    rig.server.when("[BACKEND] Both fixed", Response::say("Both are fixed."));
    rig.say("Hello");
    rig.hear("Hi.").await;
    rig.say("Fix it");
    rig.until(|rig| !rig.calls("start").is_empty()).await;
    rig.report(Update::Progress("reading".into())).await;
    rig.say("Also the docs");
    rig.hear("Will do.").await;
    rig.report(Update::Finished("Both fixed".into())).await;
    rig.hear("Both are fixed.").await;

    let [start] = &rig.calls("start")[..] else { panic!("not one start") };
    assert!(start.contains("<input>fix &lt;main&gt;</input>"), "{start}");
    assert!(start.contains("<transcript_delta>user: Hello\nassistant: Hi."), "{start}");
    let [steer] = &rig.calls("steer")[..] else { panic!("not one steer") };
    assert!(steer.contains("also the docs") && !steer.contains("Hello"), "{steer}");
    assert_eq!(rig.items(0).iter().filter(|it| it.contains("function_call_output")).count(), 2);
    assert!(rig.items(0).iter().any(|item| item.contains("[BACKEND] Still working: reading")));
    assert_eq!(rig.count(|event| matches!(event, Event::Usage(_))), 5);
    assert_eq!(rig.count(|event| matches!(event, Event::Heard { .. })), 3);
    assert_eq!(rig.count(|event| matches!(event, Event::Latency(_))), 1);
    for state in [State::Listening, State::Thinking, State::Speaking] {
        assert!(rig.events.all().contains(&Event::State(state)));
    }
    let server = rig.finish().await;
    assert!(server.received("session.update")[0].event.to_string().contains("teapot"));
    assert_eq!(server.spoken(), ["Hi.", "Will do.", "Both are fixed."]);
}

#[tokio::test]
async fn a_long_dictated_request_reaches_the_agent_whole() {
    let rig = Rig::start().await;
    let request = format!("{} Leave the database alone.", "이 파일을 고쳐 주세요. ".repeat(400));
    rig.server.when("Listen", Response::delegate(&request));
    rig.say("Listen");
    rig.until(|rig| !rig.calls("start").is_empty()).await;
    assert!(rig.calls("start")[0].contains(&format!("<input>{request}</input>")));
    rig.finish().await;
}

#[tokio::test]
async fn barge_in_truncates_at_what_was_played_of_a_reply_longer_than_the_lines_queue() {
    let mut rig = Rig::start().await;
    rig.server.when("story", Response::speak("Once upon a time.", tone(ms(45_000))));
    rig.say("A story");
    rig.until(|rig| rig.count(|event| matches!(event, Event::Usage(_))) == 1).await;
    rig.play(ms(1234));
    rig.make_sound(&tone(ms(200)));
    rig.until(|rig| !rig.server.received("conversation.item.truncate").is_empty()).await;
    assert_eq!(rig.server.received("conversation.item.truncate")[0].event["audio_end_ms"], 1234);
    assert!(rig.play(ms(1000)) <= RATE.samples_in(ms(10)), "only the fade is left");
    assert_eq!(rig.play(ms(1000)), 0);
    rig.finish().await;
}

#[tokio::test]
async fn a_reply_that_was_never_heard_is_deleted_and_its_cancelled_call_does_not_run() {
    let rig = Rig::start().await;
    let call = json!({"prompt": "delete everything"});
    rig.server.when("Go", Response::say("Sure.").and_call("background_agent", call).and_stall());
    rig.say("Go");
    rig.until(|rig| !rig.queued().is_zero()).await;
    rig.make_sound(&tone(ms(200)));
    rig.until(|rig| !rig.server.received("conversation.item.delete").is_empty()).await;
    assert!(rig.server.received("conversation.item.truncate").is_empty());
    assert!(rig.calls("start").is_empty() && rig.calls("record assistant").is_empty());
    rig.finish().await;
}

#[tokio::test]
async fn silent_and_malformed_calls_are_answered_and_start_nothing() {
    let mut rig = Rig::start().await;
    rig.server.when("Hmm", Response::call("remain_silent", json!({})));
    rig.server.when("Do it", Response::call("background_agent", json!({"task": 1})));
    rig.server.when("not understood", Response::say("Say again?"));
    rig.say("Hmm");
    rig.until(|rig| rig.items(0).len() == 1).await;
    rig.say("Do it");
    rig.hear("Say again?").await;
    assert!(rig.calls("start").is_empty());
    assert_eq!(rig.finish().await.received("response.create").len(), 1);
}

#[tokio::test]
async fn an_announcement_is_reported_once_played_and_only_the_user_is_heard() {
    let mut rig = Rig::start().await;
    rig.server.when("Allow rm?", Response::say("Allow rm? Yes."));
    let question = tokio::spawn(rig.handle.announce("Allow rm?", Wording::Exact));
    drop(rig.handle.announce("withdrawn", Wording::Free));
    rig.until(|rig| rig.count(|event| matches!(event, Event::Usage(_))) == 1).await;
    assert!(!question.is_finished(), "it has been received, but not played");
    rig.hear("Allow rm? Yes.").await;
    let Delivery::Played { at, said } = question.await.unwrap() else { panic!("not played") };
    assert_eq!(said, "Allow rm? Yes.");
    assert_eq!(rig.count(|event| matches!(event, Event::Heard { .. })), 0);

    tokio::time::sleep(ms(600)).await;
    rig.pause(ms(600));
    rig.say("No");
    rig.hear("Okay.").await;
    let is_answer =
        |it: &_| matches!(it, Event::Heard { text, began } if text == "No" && *began > at);
    assert_eq!(rig.count(is_answer), 1);
    assert_eq!(rig.items(0).len(), 1);
    rig.finish().await;
}

#[tokio::test]
async fn an_announcement_that_is_spoken_over_or_never_spoken_says_so() {
    let mut rig = Rig::start().await;
    rig.server.when("shy", Response::silence());
    rig.server.when("long", Response::speak("A long notice.", tone(ms(5000))));
    assert_eq!(rig.handle.announce("shy", Wording::Free).await, Delivery::Dropped);
    let notice = rig.handle.announce("long", Wording::Free);
    rig.until(|rig| rig.queued() == ms(5000)).await;
    rig.play(ms(2000));
    rig.make_sound(&tone(ms(200)));
    assert_eq!(notice.await, Delivery::Interrupted);
    rig.finish().await;
}

#[tokio::test]
async fn silence_and_a_muted_microphone_are_not_uploaded_but_all_of_the_speech_is() {
    let server = RealtimeServer::start().await;
    let patient = TurnDetection::Semantic(Eagerness::Low);
    let mut rig = Rig::with(server, |options| options.session.turn_detection = patient).await;
    rig.handle.set_muted(true);
    rig.make_sound(&tone(ms(1000)));
    // The question plays while muted, and by its end the muted sound has been read.
    let question = rig.handle.announce("question", Wording::Free);
    rig.server.when("question", Response::say("Well?"));
    rig.hear("Well?").await;
    assert!(matches!(question.await, Delivery::Played { .. }));
    rig.handle.set_muted(false);

    rig.pause(ms(20_000));
    let soft_start = vec![0.0005; RATE.samples_in(ms(200))];
    rig.make_sound(&[soft_start.clone(), vec![0.3; 4800]].concat());
    rig.until(|rig| !rig.server.sent("input_audio_buffer.speech_started").is_empty()).await;
    // The server wants 8 s of silence, which is far more than the gate's own allowance.
    rig.pause(ms(8100));
    rig.hear("Okay.").await;
    let uploaded = rig.finish().await.uploaded();
    assert_eq!(uploaded.iter().filter(|&&sample| sample != 0.0).count(), soft_start.len() + 4800);
    assert!(uploaded.iter().position(|&sample| sample != 0.0) < Some(RATE.samples_in(ms(500))));
}

#[tokio::test]
async fn typed_text_reaches_the_agent_whole_and_the_call_ends_with_its_input() {
    let mut rig = Rig::start().await;
    let text = "x<".repeat(5000);
    rig.server.when("no disk", Response::say("It failed."));
    rig.handle.text(&text).unwrap();
    rig.until(|rig| rig.calls("start") == [format!("start {text}")]).await;
    rig.microphone.lock().unwrap().take().unwrap().finish();
    rig.report(Update::Failed("no disk".into())).await;
    rig.hear("It failed.").await;
    rig.until(|rig| rig.engine.is_finished()).await;
    assert!(rig.items(0)[0].contains("[USER] x<"));
    assert!(rig.handle.text("late").is_err());
    rig.finish().await;
}
