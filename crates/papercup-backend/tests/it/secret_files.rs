//! Which files count as holding secrets.

use std::path::Path;

use papercup_backend::holds_secrets;

const PRIVATE: &str = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3Blbn\n";
const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n";

fn is_secret(path: &str, content: &str) -> bool {
    holds_secrets(&Path::new("/work/app").join(path), content.as_bytes())
}

#[test]
fn files_are_secret_by_their_usual_names() {
    let names = ".env .ENV .env.local .Env.Production .env-test .env~ .env.bak .env.local.php \
        prod.env default.env docker.env.local env.production .envrc .dev.vars .npmrc .netrc .pypirc \
        .git-credentials .pgpass .htpasswd id_rsa id_ed25519_work id_rsa.old .ssh/deploy server.key \
        example.com.key privkey.pem store.p12 release.jks debug.keystore AuthKey_1.p8 \
        .aws/credentials credentials.json client_secret_12.apps.com.json service-account.json \
        serviceAccountKey.json .docker/config.json .kube/config prod.tfvars a.auto.tfvars.json \
        default.tfstate terraform.tfstate.backup terraform.tfstate.17.backup secrets.yml \
        Secrets.YAML config/secrets.prod.json .streamlit/secrets.toml db-secret.yaml \
        secrets/db_password.txt wp-config.php";
    let missed: Vec<_> = names.split(' ').filter(|name| !is_secret(name, "x")).collect();
    assert_eq!(missed, [""; 0]);
}

#[test]
fn templates_public_keys_and_source_are_not() {
    let names = ".env.example .ENV.SAMPLE .env.template .env.dist .env.local.example .env-example \
        .env.example.local.md example.env secrets.example.yml secrets.yml.dist \
        terraform.tfvars.example .npmrc.sample id_rsa.pub public.pem .ssh/known_hosts secrets.rs \
        secrets.py secrets.tf env.ts app.env.ts .env.d.ts env.go environment.yml credentials.go \
        id_rsa_test.go keys.json secretary.json docs/secrets.md .env/lib/site.py .env/pyvenv.cfg \
        secrets/mod.rs secrets/package.json config config.json serviceaccount.yaml main.tf";
    let hidden: Vec<_> = names.split(' ').filter(|name| is_secret(name, "x")).collect();
    assert_eq!(hidden, [""; 0]);
}

#[test]
fn translations_workflows_and_chart_templates_are_source() {
    for (name, content, expected) in [
        ("public/locales/en/auth.json", "x", false),
        ("src/i18n/pt-BR/passwords.json", "x", false),
        (".github/workflows/secret-scan.yml", "x", false),
        ("res/layout/activity_credentials.xml", "x", false),
        ("chart/templates/secret.yaml", "pin: {{ .Values.pin }}", false),
        ("chart/templates/secret.yaml", "pin: 4711", true),
        ("locales/en/.env", "x", true),
        ("i18n/upload/credentials.json", "x", true),
        ("workflows/credentials.json", "x", true),
    ] {
        assert_eq!(is_secret(name, content), expected, "{name}");
    }
}

#[test]
fn a_key_is_judged_by_its_content() {
    let account = format!("{{\n  \"type\": \"service_account\",\n  \"private_key\": {PRIVATE:?}}}");
    for (name, content, expected) in [
        ("deploy", PRIVATE, true),
        ("public.pem", PRIVATE, true),
        ("example.key", PRIVATE, true),
        ("cert.pem", &format!("{CERTIFICATE}{PRIVATE}"), true),
        ("shop-1a2b3c.json", &account, true),
        ("cert.pem", CERTIFICATE, false),
        ("jwt.key", "-----BEGIN PUBLIC KEY-----\nMIIB\n", false),
        ("server.key.example", PRIVATE, false),
        ("pem.rs", &format!("const START: &str = {PRIVATE:?};"), false),
    ] {
        assert_eq!(is_secret(name, content), expected, "{name}");
    }
}
