//! What a run amounts to, for a host whose jobs have think-queue's methods.

use crate::Due;
use crate::lifecycle::Outcome;
use crate::worker::Settings;

/// What the host saw of a run.
pub struct Ending {
    /// What the job's code threw.
    pub error: Option<String>,
    /// Whether it called `markAsFailed`.
    pub marked_as_failed: bool,
}

impl Ending {
    pub fn outcome(self, settings: &Settings) -> Outcome {
        match self.error {
            error if self.marked_as_failed => {
                Outcome::Rejected(error.unwrap_or_else(|| "marked as failed".into()))
            }
            Some(error) => Outcome::Failed(error),
            // think-queue runs a job class again, after a pause, when it neither deletes nor releases itself.
            None if settings.payloads => Outcome::Again(Due::After(settings.lease)),
            None => Outcome::Done,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_handler_is_done_by_returning_and_a_mark_ends_the_retries() {
        let outcome = |error: Option<&str>, marked_as_failed, payloads| {
            let settings = Settings { payloads, ..Settings::default() };
            Ending { error: error.map(str::to_owned), marked_as_failed }.outcome(&settings)
        };
        assert_eq!(outcome(None, false, false), Outcome::Done);
        assert_eq!(outcome(None, false, true), Outcome::Again(Due::After(Settings::default().lease)));
        assert_eq!(outcome(Some("no"), false, true), Outcome::Failed("no".into()));
        assert_eq!(outcome(Some("no"), true, false), Outcome::Rejected("no".into()));
        assert_eq!(outcome(None, true, true), Outcome::Rejected("marked as failed".into()));
    }
}
