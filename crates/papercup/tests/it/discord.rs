//! `discord`, `init` and `doctor`, on the stand-in for Discord.

use std::{fs, os::unix::fs::PermissionsExt};

use papercup_testkit::{
    discord::{Discord, Permission},
    model::Reply,
};
use serde_json::json;

use crate::{
    app::App,
    on_discord::{stand_in, start_bot},
};

#[test]
fn init_checks_and_saves_the_token_and_keeps_the_rest_of_the_config() {
    let mut app = App::bare();
    let discord = stand_in(&mut app);
    let config = app.sandbox.home().join("papercup/config.toml");
    app.sandbox.write(&config, "# mine\nAGENT_BACKEND = \"echo\"\ndiscord_token = \"old\"\n");
    app.run_with_input(&["init", "discord"], "wrong\n").fails_with(&["Reset Token"]);
    assert!(fs::read_to_string(&config).unwrap().contains("\"old\""));
    discord.take_violations();

    let answers = if cfg!(feature = "voice") { "\nno\n" } else { "\n" };
    let printed =
        app.run_with_input(&["init"], &format!("{answers}Bot {}\r\n2.5\n", Discord::TOKEN)).ok();
    let link = format!("https://discord.com/oauth2/authorize?client_id={}&", Discord::BOT);
    assert!(printed.contains(&link) && !printed.contains(Discord::TOKEN), "{printed}");
    let saved = fs::read_to_string(&config).unwrap();
    assert!(saved.starts_with("# mine\nAGENT_BACKEND") && !saved.contains("\"old\""), "{saved}");
    assert!(saved.contains("BOT_DAILY_BUDGET_USD = 2.5"), "{saved}");
    assert_eq!(fs::metadata(&config).unwrap().permissions().mode() & 0o777, 0o600);

    assert!(app.run(&["init"]).ok().contains(&link));
    assert_eq!(fs::read_to_string(&config).unwrap(), saved);
    discord.assert_no_violations();
}

#[test]
fn doctor_names_the_fix_for_each_failure() {
    let mut app = App::with_api();
    let discord = stand_in(&mut app);
    app.sandbox.set("DISCORD_TOKEN", Discord::TOKEN);
    app.model.require_key("another");
    discord.set_message_content_intent(false);
    discord.set_permission(Permission::Connect, false);
    let ran = app.run(&["doctor"]);
    assert_eq!(ran.status.code(), Some(1));
    for fix in ["OPENAI_COMPAT_API_KEY", "Message Content Intent", ": Connect;"] {
        let is_named = |line: &str| line.starts_with("FAIL") && line.contains(fix);
        assert!(ran.stdout.lines().any(is_named), "{fix} in: {}", ran.stdout);
    }
    assert_eq!(ran.stdout.contains("apt install espeak-ng"), cfg!(feature = "voice"));

    discord.set_message_content_intent(true);
    discord.set_permission(Permission::Connect, true);
    app.sandbox.set("OPENAI_COMPAT_API_KEY", "another");
    app.sandbox.link(which::which("espeak-ng").expect("run `cargo xtask setup`"));
    assert!(app.run(&["doctor"]).ok().contains("it admits its owner"));
}

#[test]
fn bad_settings_stop_the_bot_and_name_their_fix() {
    let mut app = App::with_api();
    let discord = stand_in(&mut app);
    app.run(&["discord"]).fails_with(&["DISCORD_TOKEN", "papercup init"]);
    app.sandbox.set("DISCORD_TOKEN", "wrong");
    app.run(&["discord"]).fails_with(&["Reset Token"]);
    app.sandbox.set("DISCORD_TOKEN", Discord::TOKEN).set("BOT_ALLOWED_USERS", "12, @me");
    app.run(&["discord"]).fails_with(&["BOT_ALLOWED_USERS", "`@me`"]);
    app.sandbox.set("BOT_ALLOWED_USERS", "12, 13,").set("DISCORD_GUILD_ID", "7");
    app.run(&["discord"]).fails_with(&["not in the server 7", "oauth2/authorize"]);
    app.sandbox.set("DISCORD_GUILD_ID", "");
    discord.set_message_content_intent(false);
    app.run(&["discord"]).fails_with(&["Message Content Intent"]);
}

#[test]
fn messages_that_wait_to_steer_an_api_turn_can_be_deleted_and_edited() {
    let mut app = App::with_api();
    let discord = stand_in(&mut app);
    // Its approval holds the turn between two steps.
    let read = json!({"file_path": app.sandbox.write("project/.env", "PORT=80\n")});
    app.model.when("Begin.", Reply::tool("Read", read).then(Reply::text("Read it.")));
    app.model.when("Last.", Reply::text("Finished.")).otherwise(Reply::text("Noted."));
    let (_bot, owner) = (start_bot(&mut app, &discord), discord.owner());
    app.runtime.block_on(async {
        owner.say(owner.dm(), "Begin.");
        let question = discord.message(|message| !message.buttons().is_empty()).await;
        let [deleted, edited] = ["walrus", "narwhal"].map(|text| owner.say(owner.dm(), text));
        discord.message(|message| message.id == edited && message.reactions.len() == 2).await;
        owner.delete(deleted);
        owner.edit(edited, "seal");
        discord.bot_says("will not be answered").await;
        discord.bot_says("I will use the edited text").await;
        owner.click(&question, "Allow");
        discord.bot_says("Noted.").await;
        owner.say(owner.dm(), "Last.");
        discord.bot_says("Finished.").await;
    });
    assert!(!app.model.requests().iter().any(|it| it.contains("walrus") || it.contains("narwhal")));
    let last = app.model.last_request();
    assert!(last.contains("PORT=80") && last.contains("seal"));
    discord.assert_no_violations();
}

#[cfg(feature = "voice")]
mod calls {
    use std::time::Duration;

    use nix::sys::signal::Signal;
    use papercup_agent::{Bulletin, Store};
    use papercup_audio::{Audio, SampleRate, file};
    use papercup_testkit::{
        discord::{Discord, Message, Network},
        model::Reply,
        pins,
    };
    use serde_json::json;

    use crate::{
        app::App,
        on_discord::{call, recording, stand_in, start_bot},
        voices::{ALL, AMIABLE, SELFISH, YOUNG_MAN, assert_says, words},
    };

    const TEXT: u64 = Discord::TEXT;
    /// Longer than a busy machine takes between two clauses.
    const PAUSE: Duration = Duration::from_secs(4);

    fn app() -> App {
        let mut app = App::with_api().with_speech();
        app.sandbox.set("WHISPER_MODEL", "tiny").set("WHISPER_LANGUAGE", "en");
        app
    }

    fn transcribe(app: &App, samples: Vec<f32>) -> String {
        let audio = Audio { samples, rate: SampleRate::FULL };
        file::write_wav(app.sandbox.project().join("heard.wav"), &audio).unwrap();
        app.run(&["transcribe", "heard.wav"]).ok()
    }

    fn quotes(message: &Message, said: &str) -> bool {
        message.contains("🎙") && words(&message.content).contains(said)
    }

    #[test]
    fn a_whole_call() {
        let mut app = app();
        let discord = stand_in(&mut app);
        let (owner, friend) = (discord.owner(), discord.add_user("friend"));
        let stranger = discord.add_user("stranger");
        app.sandbox.set("BOT_ALLOWED_USERS", format!("{}, {},", owner.id(), friend.id()));
        app.sandbox.add_agent(pins::CLAUDE, app.model.url());
        app.sandbox.set("AGENT_BACKEND", "openai-compat").set("EXTENSION_BACKEND", "claude-code");
        app.sandbox.write("project/README.md", "A project.\n");
        for args in [&["init", "-b", "main"][..], &["add", "."], &["commit", "-m", "Begin"]] {
            app.sandbox.git(args);
        }
        let file = app.sandbox.home().join("papercup/state-worktrees/errand/walrus.txt");
        let touch = format!("touch {}", app.sandbox.outside().join("approved").display());
        let work = Reply::tool("Write", json!({"file_path": file, "content": "Two tusks.\n"}))
            .then(Reply::tool("Bash", json!({"command": touch})))
            .then(Reply::text("I described it."));
        let reply = "The build is green, and all of the tests have passed.";
        let spawn = json!({"task": "Describe a walrus.", "name": "errand"});
        app.model
            .when("have been made", Reply::text(format!("{reply}\n```sh\ncargo test\n```")))
            .when("Tell me", Reply::text("Here is a long story about the parser. ".repeat(40)))
            .when("selfish", Reply::text("Understood."))
            .when("young man", Reply::text("Welcome."))
            .when("delegate", Reply::tool("spawn_extension", spawn).then(Reply::text("Started.")))
            .when("Describe a walrus", work)
            .otherwise(Reply::text("Noted."));
        let mut bot = start_bot(&mut app, &discord);

        let (answer, briefing) = app.runtime.block_on(async {
            call(&discord, &owner, "work").await;
            owner.speak(&recording(AMIABLE), Network::poor(1)).await;
            discord.message(|message| quotes(message, AMIABLE.says)).await;
            let answer = discord.bot_speech(PAUSE).await.speech();
            assert!(discord.bot_says("cargo test").await.contains(reply));

            // Typing joins the conversation, and talking over the reply stops it.
            owner.say(TEXT, "Tell me a long story.");
            discord.bot_audio(|frames| frames.iter().filter(|it| it.is_loud()).count() > 75).await;
            owner.speak(&recording(SELFISH), Network::poor(2)).await;
            discord.bot_says("Understood.").await;
            assert!(app.model.last_request().prompt().contains("only as far as"));
            assert!(discord.bot_speech(PAUSE).await.loud_time() < Duration::from_secs(30));

            // Each newcomer changes the keys. The stranger is not heard, and the friend is.
            stranger.join(Discord::VOICE);
            stranger.speak(&recording(ALL[5]), Network::default()).await;
            friend.join(Discord::VOICE);
            friend.speak(&recording(YOUNG_MAN), Network::poor(3)).await;
            discord.bot_says("Welcome.").await;
            discord.bot_speech(PAUSE).await;

            // An extension asks for approval, and the stranger tries the other four paths.
            owner.say(TEXT, "Please delegate this.");
            let question = discord.message(|message| message.buttons().len() == 3).await;
            stranger.mention(TEXT, "Let a stranger in.");
            assert!(stranger.autocomplete(TEXT, "resume", "name", "").choices().await.is_empty());
            for tried in
                [stranger.command(TEXT, "hangup", json!({})), stranger.click(&question, "Allow")]
            {
                assert!(tried.response().await.is_ephemeral());
            }
            assert!(friend.click(&question, "Allow").response().await.contains("allowed"));
            discord.message(|it| it.id == question.id && it.buttons().is_empty()).await;
            let done = discord.bot_says("The extension errand is done.").await;
            assert!(app.sandbox.outside().join("approved").exists());
            assert!(owner.click(&done, "Diff").response().await.contains("+Two tusks."));
            assert!(owner.click(&done, "Merge").response().await.contains("Merged"));

            assert!(owner.command(TEXT, "hangup", json!({})).response().await.contains("`work`"));
            discord.bot_in_voice(None).await;
            let store = Store::open(app.sandbox.home().join("papercup/state")).await.unwrap();
            let session = store.session_named(&"work".parse().unwrap()).await.unwrap().id;
            let text = String::from("The work on the parser is done and ready for you.");
            let bulletin = Bulletin { headline: text.clone(), text, follow_ups: Vec::new() };
            store.post(session, bulletin).await.unwrap();
            discord.bot_says("ready for you").await;
            discord.take_bot_audio();

            assert!(
                owner.command(TEXT, "resume", json!({})).response().await.contains("voice mode")
            );
            (answer, discord.bot_speech(PAUSE).await.speech())
        });
        assert!(bot.stop(Signal::SIGTERM).success());
        app.runtime.block_on(discord.bot_says("Hung up, since papercup is stopping"));
        app.runtime.block_on(discord.bot_in_voice(None));

        assert_says(&transcribe(&app, answer), &format!("{reply} The code is on screen."));
        assert_says(
            &transcribe(&app, briefing),
            "The work on the parser is done and ready for you",
        );
        let requests = app.model.requests();
        assert!(!requests.iter().any(|it| it.contains("a stranger") || it.contains("lubs")));
        discord.assert_no_violations();
        assert_eq!(discord.pings(), Vec::<String>::new());
    }

    #[test]
    fn what_is_typed_in_a_call_can_quote_and_be_taken_back() {
        let mut app = app();
        let discord = stand_in(&mut app);
        let owner = discord.owner();
        app.model.when("orca", Reply::stall()).otherwise(Reply::text("Noted."));
        let mut bot = start_bot(&mut app, &discord);
        app.runtime.block_on(async {
            call(&discord, &owner, "work").await;
            let running = owner.say(TEXT, "orca");
            app.model.wait_for(|request| request.contains("orca")).await;
            let waiting = owner.say(TEXT, "walrus");
            let report = discord.add_user("stranger").say(TEXT, "it crashes");
            let reply = owner.reply(report, "fix this", true);
            discord.message(|message| message.id == reply && message.reactions.len() == 2).await;
            discord.bulk_delete(&[running, waiting]);
            discord.bot_says("so I stopped").await;
            discord.bot_says("Noted.").await;
        });
        assert!(bot.stop(Signal::SIGTERM).success());
        let last = app.model.last_request();
        assert!(last.prompt().contains("\n> it crashes\n"), "{}", last.prompt());
        assert!(!last.contains("orca") && !last.contains("walrus"));
        discord.assert_no_violations();
    }

    #[test]
    fn a_call_rejoins_follows_a_move_and_ends_when_its_callers_have_gone() {
        let mut app = app();
        let discord = stand_in(&mut app);
        let (owner, lounge) = (discord.owner(), discord.add_voice_channel("lounge"));
        app.model
            .when("young man", Reply::text("Loud and clear."))
            .otherwise(Reply::text("Noted."));
        let mut bot = start_bot(&mut app, &discord);
        app.runtime.block_on(async {
            owner.voice_message(owner.dm(), &recording(AMIABLE));
            discord.message(|message| quotes(message, "amiable")).await;
            discord.bot_says("Noted.").await;

            call(&discord, &owner, "work").await;
            discord.close_voice_socket(4006);
            discord.bot_says("joining again").await;
            discord.logged("voice identify", 2).await;
            owner.join(lounge);
            discord.move_bot(Some(lounge));
            discord.logged("voice identify", 3).await;
            owner.speak(&recording(YOUNG_MAN), Network::default()).await;
            discord.bot_says("Loud and clear.").await;
            discord.bot_speech(PAUSE).await;
            owner.command(TEXT, "say", json!({"text": "Goodbye."})).response().await;
            discord.bot_speech(Duration::ZERO).await;

            owner.leave();
            discord.bot_says("everybody has left").await;
            discord.bot_in_voice(None).await;
            assert!(
                owner.command(TEXT, "status", json!({})).response().await.contains("no session")
            );
        });
        assert!(bot.stop(Signal::SIGTERM).success());
        discord.assert_no_violations();
    }
}
