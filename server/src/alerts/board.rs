//! What is wrong now, and what people have been told of it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Serialize;
use tracing::{info, warn};

/// How long a problem must be gone to count as over.
const CALM: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Board(BTreeMap<(String, &'static str), Condition>);

#[derive(Default)]
struct Condition {
    problem: String,
    over_since: Option<Instant>,
    /// The last alert, until its recovery is announced.
    told: Option<String>,
    last_alert: Option<Instant>,
}

#[derive(Debug, Serialize)]
pub struct Notice {
    pub subject: String,
    pub about: &'static str,
    pub recovered: bool,
    pub detail: String,
}

impl Board {
    pub fn set(&mut self, subject: &str, about: &'static str, problem: Option<String>, now: Instant) {
        let key = (subject.to_owned(), about);
        match problem {
            Some(problem) => {
                let condition = self.0.entry(key).or_default();
                // A new cause is worth a line; a new count is not.
                let words = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
                if condition.over_since.take().is_some() || words(&condition.problem) != words(&problem) {
                    warn!(
                        event = "problem",
                        subject,
                        about,
                        error = problem,
                        "{subject}: {about}: {problem}"
                    );
                }
                condition.problem = problem;
            }
            None => {
                if let Some(condition) =
                    self.0.get_mut(&key).filter(|condition| condition.over_since.is_none())
                {
                    info!(event = "recovered", subject, about, "{subject}: {about}: recovered");
                    condition.over_since = Some(now);
                }
            }
        }
    }

    pub fn has_problem(&self, subject: &str, about: &'static str) -> bool {
        self.0.get(&(subject.to_owned(), about)).is_some_and(|condition| condition.over_since.is_none())
    }

    pub fn forget(&mut self, subject: &str) {
        self.0.retain(|(its_subject, _), _| its_subject != subject);
    }

    /// A condition raises at most one alert in `repeat`, however it flaps, and never the same one twice.
    pub fn due(&mut self, repeat: Duration, now: Instant) -> Vec<Notice> {
        let mut notices = Vec::new();
        for ((subject, about), condition) in &mut self.0 {
            let is_allowed = condition.last_alert.is_none_or(|last| now - last >= repeat);
            let recovered = match condition.over_since {
                Some(since) if now - since >= CALM && condition.told.take().is_some() => true,
                None if is_allowed && condition.told.as_ref() != Some(&condition.problem) => {
                    (condition.told, condition.last_alert) = (Some(condition.problem.clone()), Some(now));
                    false
                }
                _ => continue,
            };
            notices.push(Notice {
                subject: subject.clone(),
                about,
                recovered,
                detail: condition.problem.clone(),
            });
        }
        notices
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which notices go out, and whether each is a recovery.
    fn notices(seconds: u64, problem: impl Fn(u64) -> Option<String>) -> Vec<(u64, bool)> {
        let (mut board, start) = (Board::default(), Instant::now());
        let check = |second| {
            let now = start + Duration::from_secs(second);
            board.set("orders", "backlog", problem(second), now);
            board.due(Duration::from_secs(100), now).into_iter().map(move |notice| (second, notice.recovered))
        };
        (0..seconds).flat_map(check).collect()
    }

    #[test]
    fn a_lasting_problem_is_repeated_only_with_news() {
        assert_eq!(notices(300, |second| (second < 250).then(|| "down".into())), [(0, false), (253, true)]);
        assert_eq!(notices(250, |second| Some(second.to_string())), [(0, false), (100, false), (200, false)]);
    }

    #[test]
    fn flapping_does_not_flood() {
        let flapping = notices(150, |second| (second % 10 == 0).then(|| "down".into()));
        assert_eq!(flapping, [(0, false), (4, true), (100, false), (104, true)]);
    }
}
