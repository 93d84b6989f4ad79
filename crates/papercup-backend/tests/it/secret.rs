use papercup_backend::{Secrecy, password_in_url};

#[test]
fn a_word_or_identifier_is_no_secret_whatever_its_name() {
    let values = [
        "postgres",
        "PLATFORM",
        "development",
        "changeme",
        "my-project-name",
        "administrator",
        "postgres123",
        "created_at_desc",
        "OrderProcessingPipeline",
        "com.example.shop.backend",
        "k8s-staging-2024",
        "your-secret-key-change-in-production",
        "Entwicklungsumgebung",
        "개발환경비밀번호",
        "<paste it here>",
        "${DB_PASSWORD}",
        "/run/secrets/db_7f3a9c1e5b2d",
        "https://login.example.com/oauth2/v2.0/token",
    ];
    for name in ["POSTGRES_PASSWORD", "JIRA_PROJECT_KEY", "X-Api-Key", "--token"] {
        let secrecy = Secrecy::of_name(name);
        assert_eq!(values.map(|value| secrecy.secret_in(value)), [None; 18], "{name}");
    }
    for value in ["build-cache-linux-node-modules", "Ctrl+Shift+P", "tenant_id,created_at"] {
        assert_eq!(Secrecy::of_name("CACHE_KEY").secret_in(value), None);
    }
    assert_eq!(password_in_url("postgres://postgres:postgres@localhost/shop"), None);
}

#[test]
fn a_generated_value_is_a_secret_if_its_name_says_so() {
    let generated = [
        "q7Zk2xW9mT4v",
        "7f3a9c1e5b2d8046",
        "123e4567-e89b-12d3-a456-426614174000",
        "kqzvxwjhgfpmbtrd",
        "/k9+Qw3Zx7LmP2vT8rYb==",
        "company_production_x8Kq2Lm9Zt4W",
    ];
    for value in generated {
        for name in ["MAPS_KEY", "PGPASSWORD", "clientSecret", "SECRET_KEY_BASE", "GH_TOKEN_2"] {
            assert_eq!(Secrecy::of_name(name).secret_in(value), Some(value), "{name}");
        }
        for name in ["COMMIT", "KEY_ID", "TOKEN_FILE", "STRIPE_PUBLISHABLE_KEY", "KEYBOARD"] {
            assert_eq!(Secrecy::of_name(name).secret_in(value), None, "{name}");
        }
    }
    for chosen in ["Summer2024!", "Tr0ub4dor", "correct-horse-battery-staple", "walrus-8812734"] {
        assert_eq!(Secrecy::of_name("DB_PASSWORD").secret_in(chosen), Some(chosen));
    }
    for long in ["supersecretvalue1234", "sk-acme-gateway-secret-2024", "correcthorsebatterystaple"]
    {
        assert_eq!(Secrecy::of_name("GATEWAY_API_KEY").secret_in(long), Some(long));
    }
    assert_eq!(password_in_url("redis://:p@ss%2Fw0rd@cache:6379/0"), Some("p@ss%2Fw0rd"));
}
