use papercup_backend::{BackendConfig, BackendError, Decision, Mode, NativeId, Resume, StopReason};
use papercup_cli_backends::ACP;
use papercup_testkit::{
    conformance::{Outcome, Rig, Subject},
    pins,
};

use super::{mentions, opencode};

/// Replays on load. In a turn it sends what no client knows, and says how that was answered.
const ODD_AGENT: &str = r#"#!/bin/sh
send() { echo "{\"jsonrpc\":\"2.0\",$1}"; }
update() { send "\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":$1}"; }
say() { update "{\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":\"$1\"}}"; }
while read -r line; do
  id=$(echo "$line" | sed 's/.*\("id":[^,}]*\).*/\1/')
  case $line in
    *'"initialize"'*) send "$id"',"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}';;
    *'"session/load"'*) say replayed; send "$id"',"result":{}';;
    *'"session/prompt"'*)
      echo 'not JSON'
      update '{"sessionUpdate":"from_the_future"}'
      send '"method":"odd/news","params":{"sessionId":"s"}'
      send '"id":7,"method":"odd/question","params":{"sessionId":"s"}'
      read -r answer
      case $answer in *-32601*) say "$1";; esac
      send "$id"',"result":{"stopReason":"max_tokens"}'
      exit;;
    *) send "$id"',"error":{"code":-32601,"message":"no"}';;
  esac
done
"#;

/// Asks about two commands before it has said where either runs.
const HASTY_AGENT: &str = r#"#!/bin/sh
send() { echo "{\"jsonrpc\":\"2.0\",$1}"; }
ask() { send '"id":"'$1'","method":"session/request_permission","params":{"sessionId":"s","options":[],"toolCall":{"toolCallId":"'$1'","kind":"execute","rawInput":{"command":"make"}}}'; }
tell() { send '"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call_update","toolCallId":"'$1'","rawInput":{"workdir":"/'$1'"}}}'; }
while read -r line; do
  id=$(echo "$line" | sed 's/.*\("id":[^,}]*\).*/\1/')
  case $line in
    *'"initialize"'*) send "$id"',"result":{"protocolVersion":1}';;
    *'"session/new"'*) send "$id"',"result":{"sessionId":"s"}';;
    *'"session/prompt"'*)
      ask one; ask two; tell one; tell two
      read -r answer; read -r answer
      send "$id"',"result":{"stopReason":"end_turn"}';;
    *) send "$id"',"error":{"code":-32601,"message":"no"}';;
  esac
done
"#;

papercup_testkit::conformance!(subject());

fn subject() -> Subject {
    opencode::with_tools(Subject::new(ACP, |sandbox, url| {
        let config = sandbox.add_agent(pins::OPENCODE, url).config();
        config.with_setting("ACP_COMMAND", "opencode acp --print-logs")
    }))
}

#[tokio::test]
async fn gets_on_with_an_agent_that_is_odd() {
    let subject = Subject::new(ACP, |sandbox, _| {
        sandbox.script("odd", ODD_AGENT);
        sandbox.config().with_setting("ACP_COMMAND", "odd 'it was refused'")
    });
    let mut rig = Rig::new(&subject).await;
    let resume = Resume::new(Some(NativeId::new("s")), Default::default());
    let notices = rig.start(rig.options(Mode::Text), resume).await;
    assert!(mentions(&notices, "did not take the model"), "{notices:?}");
    let outcome = rig.say("Hello.").await;
    assert_eq!((outcome.text.as_str(), outcome.end), ("it was refused", Ok(StopReason::Truncated)));
    rig.finish().await;
}

#[tokio::test]
async fn each_of_several_early_requests_waits_for_its_folder() {
    let subject = Subject::new(ACP, |sandbox, _| {
        sandbox.script("hasty", HASTY_AGENT);
        sandbox.config().with_setting("ACP_COMMAND", "hasty")
    });
    let mut rig = Rig::new(&subject).await;
    rig.start(rig.options(Mode::Text), None).await;
    let outcome = Outcome::of(rig.backend.turn("Build both."), Decision::Deny).await;
    let shown: Vec<_> = outcome.approvals.iter().map(|asked| asked.action.to_string()).collect();
    assert_eq!(shown, ["run `cd /one && make`", "run `cd /two && make`"]);
    rig.finish().await;
}

#[test]
fn a_bad_command_names_the_setting() {
    let create =
        |command| ACP.create(&BackendConfig::default().with_setting("ACP_COMMAND", command));
    assert!(matches!(create(""), Err(BackendError::MissingSetting(_))));
    for command in ["agent 'unclosed", "no-such-agent --acp", "# nothing"] {
        let refusal = create(command).unwrap_err();
        assert!(matches!(refusal, BackendError::InvalidSetting { name: "ACP_COMMAND", .. }));
    }
}

#[tokio::test]
async fn calls_served_tools() {
    use crate::served_tools::{CHAT, are_called};
    are_called(&subject(), "papercup_ring_bell", &[CHAT, CHAT]).await;
}
