use papercup_realtime::{Agent, Error, Event, RATE, Update};
use papercup_testkit::realtime::{RealtimeServer, Response, tone};

use crate::rig::{Rig, ms};

async fn delegate(rig: &Rig) {
    rig.server.when("Fix it", Response::delegate("fix it"));
    rig.server.when("[BACKEND] Fixed", Response::say("It is fixed."));
    rig.say("Fix it");
    rig.until(|rig| !rig.calls("start").is_empty()).await;
}

#[tokio::test]
async fn a_result_that_comes_in_an_outage_is_spoken_once_in_the_restored_conversation() {
    let mut rig = Rig::start().await;
    delegate(&rig).await;
    rig.server.refuse(Some(503));
    rig.server.drop_connections();
    rig.until(|rig| rig.count(|event| matches!(event, Event::Reconnecting(_))) == 1).await;
    rig.report(Update::Finished("Fixed".into())).await;
    rig.until(|rig| rig.calls("context").len() > 2).await;
    rig.server.refuse(None);
    rig.hear("It is fixed.").await;
    assert!(rig.items(1)[0].contains("Fix it"));
    assert_eq!(rig.count(|event| *event == Event::Reconnected), 1);
    assert_eq!(rig.calls("start").len(), 1);
    assert_eq!(rig.finish().await.spoken(), ["It is fixed."]);
}

#[tokio::test]
async fn half_a_result_is_told_again_and_a_whole_one_plays_on() {
    let mut rig = Rig::start().await;
    delegate(&rig).await;
    rig.server.when("[BACKEND] Fixed", Response::say("It is").and_stall().times(1));
    rig.report(Update::Finished("Fixed".into())).await;
    rig.until(|rig| !rig.queued().is_zero()).await;
    rig.server.drop_connections();
    rig.until(|rig| rig.count(|event| matches!(event, Event::Usage(_))) == 2).await;
    rig.server.drop_connections();
    rig.until(|rig| rig.count(|event| *event == Event::Reconnected) == 2).await;
    rig.hear("It is fixed.").await;
    assert_eq!(rig.calls("record assistant").len(), 1);
    let is_the_half =
        |event: &Event| matches!(event, Event::EstimatedUsage(it) if it.output.audio > 0);
    assert_eq!(rig.count(is_the_half), 1, "the half that was cut off is billed too");
    assert_eq!(rig.finish().await.received("response.create").len(), 2);
}

#[tokio::test]
async fn words_spoken_into_a_dead_socket_are_sent_again() {
    let mut rig = Rig::with(RealtimeServer::start().await, |options| {
        options.endpoint = options.endpoint.clone().with_timeout(ms(4000));
    })
    .await;
    rig.server.when("Anyone", Response::say("Here."));
    rig.server.freeze_connections();
    rig.say("Anyone there?");
    rig.hear("Here.").await;
    assert_eq!(rig.finish().await.connections(), 2);
}

#[tokio::test]
async fn an_old_session_is_replaced_quietly_and_not_while_the_voice_speaks() {
    let server = RealtimeServer::start().await;
    let mut rig = Rig::with(server, |options| options.rotate_after = ms(1500)).await;
    rig.say("Hello");
    rig.until(|rig| !rig.queued().is_zero()).await;
    let before = rig.server.connections();
    tokio::time::sleep(ms(1700)).await;
    assert_eq!(rig.server.connections(), before);
    rig.hear("Okay.").await;
    rig.until(|rig| rig.items(before).len() == 3).await;
    assert!(rig.items(before)[0].contains("Hello") && rig.items(before)[1].contains("Okay."));
    assert_eq!(rig.count(|event| matches!(event, Event::Reconnecting(_))), 0);
    rig.finish().await;
}

#[tokio::test]
async fn expiry_error_events_and_a_failed_response_do_not_end_the_call() {
    let server = RealtimeServer::start().await;
    server.expire_after(ms(1000));
    let mut rig = Rig::with(server, |_| {}).await;
    rig.server.expire_after(ms(3_600_000));
    rig.until(|rig| rig.count(|event| *event == Event::Reconnected) > 0).await;
    rig.server.send_error("server_error", &format!("oops\n{}", RealtimeServer::KEY));
    rig.server.when("Hello", Response::fail("server_error"));
    rig.say("Hello");
    rig.hear("Okay.").await;
    assert_eq!(
        rig.count(|it| matches!(it, Event::Notice(text) if text.ends_with("oops [key]"))),
        1
    );
    rig.finish().await;
}

#[tokio::test]
async fn giving_up_leaves_the_line_the_turn_and_the_untold_result_to_the_caller() {
    let mut rig = Rig::with(RealtimeServer::start().await, |it| it.retry_for = ms(600)).await;
    delegate(&rig).await;
    rig.server.when("[BACKEND] Fixed", Response::speak("It is fixed.", tone(ms(3000))));
    rig.report(Update::Finished("Fixed".into())).await;
    rig.until(|rig| rig.count(|event| matches!(event, Event::Usage(_))) == 2).await;
    rig.play(ms(1000));
    rig.server.refuse(Some(503));
    rig.server.drop_connections();
    let (ended, mut capture, agent) = (&mut rig.engine).await.unwrap();
    assert!(matches!(ended.error, Some(Error::Unavailable(_))), "{ended:?}");
    assert_eq!(ended.untold, [Update::Finished("Fixed".into())]);
    assert!(rig.play(ms(1000)) <= RATE.samples_in(ms(10)), "only the fade is left");
    assert!(capture.next().await.unwrap().is_ok());
    rig.report(Update::Cancelled).await;
    assert_eq!(agent.update().await, Update::Cancelled);
}

#[tokio::test]
async fn a_bad_key_or_a_spent_quota_ends_the_call_without_a_retry() {
    let server = RealtimeServer::start().await;
    server.refuse(Some(401));
    let mut rig = Rig::with(server, |_| {}).await;
    assert!(matches!((&mut rig.engine).await.unwrap().0.error, Some(Error::BadKey)));
    assert_eq!(rig.calls("context").len(), 1);

    let rig = Rig::start().await;
    rig.server.when("Hello", Response::fail("insufficient_quota"));
    rig.say("Hello");
    assert!(matches!(rig.engine.await.unwrap().0.error, Some(Error::OutOfQuota)));
}
