//! Settings that come from environment variables.

use std::str::FromStr;

use super::error::{Error, Result};

/// The parsed value of a variable. A blank one counts as unset.
pub(crate) fn variable<V: FromStr<Err = Error>>(name: &'static str) -> Result<Option<V>> {
    let value = std::env::var_os(name).unwrap_or_default();
    let text = value.to_string_lossy();
    if text.trim().is_empty() {
        return Ok(None);
    }
    text.parse().map(Some).map_err(|error| match error {
        Error::Argument {
            expected, received, ..
        } => Error::argument(name, expected, received),
        other => other,
    })
}

/// The `given` setting, or else the variable's.
pub(crate) fn or_variable<V>(given: Option<V>, name: &'static str) -> Result<Option<V>>
where
    V: FromStr<Err = Error>,
{
    given.map_or_else(|| variable(name), |given| Ok(Some(given)))
}

/// Whether a variable is 1, and not 0 or unset.
pub(crate) fn is_on(name: &'static str) -> Result<bool> {
    struct Switch(bool);

    impl FromStr for Switch {
        type Err = Error;

        fn from_str(text: &str) -> Result<Self> {
            match text.trim() {
                "0" => Ok(Self(false)),
                "1" => Ok(Self(true)),
                _ => Err(Error::argument("a switch", "0 or 1", format!("{text:?}"))),
            }
        }
    }

    Ok(variable(name)?.is_some_and(|Switch(is_on)| is_on))
}
