//! Finding the keys in a server's settings.

use papercup_backend::{Secrecy, password_in_url};
use secrecy::SecretString;

/// The keys in the value of a variable or header.
pub(super) fn in_field(name: &str, value: &str) -> Vec<SecretString> {
    let whole = Secrecy::of_name(name).secret_in(value);
    whole.into_iter().chain(inside(value)).map(Into::into).collect()
}

/// The keys in a program's arguments.
pub(super) fn in_args(args: &[String]) -> Vec<SecretString> {
    let words: Vec<_> = args.iter().flat_map(|arg| arg.split(' ')).collect();
    let takes_value =
        |word: &str| word.starts_with("--") && !word.starts_with("--no-") && !word.contains('=');
    let options =
        words.windows(2).filter(|pair| takes_value(pair[0]) && !pair[1].starts_with("--"));
    let values = options.filter_map(|pair| Secrecy::of_name(pair[0]).secret_in(pair[1]));
    values.chain(args.iter().flat_map(|arg| inside(arg))).map(Into::into).collect()
}

/// The keys in an address, in `NAME=value`, in `Header: value` or in a JSON object.
fn inside(text: &str) -> impl Iterator<Item = &str> {
    let assignments = text.split(['?', '&', ';', ' ']).filter_map(|part| part.split_once('='));
    let headers = text.split(',').filter_map(|part| part.split_once(':'));
    let named = assignments.chain(headers).filter_map(|(name, value)| {
        let [name, value] = [name, value].map(|it| it.trim_matches(['{', '}', '"', '\'', ' ']));
        Secrecy::of_name(name).secret_in(value).filter(|_| !name.contains(['=', ' ', '/']))
    });
    named.chain(password_in_url(text))
}
