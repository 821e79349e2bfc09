//! The model: what the docs promise, with none of the store's laziness.

use std::collections::BTreeMap;

use delayer::lifecycle::Step;
use delayer::{Controls, Options, Pushed, State};

use super::RECURRING;

pub type Id = &'static str;
/// An hour, and a place within it.
type Time = (u32, i64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Delayed,
    /// Due, and waiting for its key.
    Behind,
    InLine,
    /// By this reservation, since this hour.
    Held(usize, u32),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub topic: usize,
    pub body: Vec<u8>,
    pub options: Options,
    pub attempts: u32,
    pub failures: u32,
    pub place: Place,
    time: Time,
}

impl Entry {
    pub fn state(&self) -> State {
        match self.place {
            Place::Delayed => State::Delayed,
            Place::Behind | Place::InLine => State::Ready,
            Place::Held(..) => State::Reserved,
        }
    }

    fn lane(&self) -> Option<(usize, String)> {
        self.options.key.clone().map(|key| (self.topic, key))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Job(Id),
    /// The reservation of a job that was removed as it ran, and the hour when it began.
    Run(Id, usize, u32),
}

pub struct Letter {
    pub id: Id,
    pub has_id_as_name: bool,
    pub job: Entry,
}

#[derive(Default)]
pub struct Model {
    hour: u32,
    sequence: i64,
    pub jobs: BTreeMap<Id, Entry>,
    pub dead: Vec<Letter>,
    pub controls: [Controls; 2],
    /// For each topic, the hours at which its last jobs were handed out.
    pub starts: [Vec<u32>; 2],
    /// Topic, options, and the hour when it is next due.
    recurring: Option<(usize, Options, u32)>,
    owners: BTreeMap<(usize, String), Owner>,
    windows: BTreeMap<Id, u32>,
}

impl Model {
    fn time_in(&mut self, hours: u32) -> Time {
        self.sequence += 1;
        (self.hour + hours, self.sequence)
    }

    fn is_recent(&self, hour: u32) -> bool {
        self.hour < hour + 2
    }

    fn first(&self, wanted: impl Fn(&Entry) -> bool) -> Option<Id> {
        self.jobs.iter().filter(|(_, job)| wanted(job)).min_by_key(|(_, job)| job.time).map(|(id, _)| *id)
    }

    fn promote(&mut self) {
        while let Some(id) = self.first(|job| job.place == Place::Delayed && job.time.0 <= self.hour) {
            let job = self.jobs.get_mut(id).unwrap();
            let owner = job.lane().map(|lane| *self.owners.entry(lane).or_insert(Owner::Job(id)));
            job.place =
                if owner.is_none_or(|owner| owner == Owner::Job(id)) { Place::InLine } else { Place::Behind };
        }
    }

    fn schedule(&mut self, id: Id, job: Entry, hours: u32) {
        let time = self.time_in(hours);
        self.jobs.insert(id, Entry { place: Place::Delayed, time, ..job });
        self.promote();
    }

    fn free_key_of(&mut self, owner: Owner) {
        let Some((lane, _)) = self.owners.extract_if(.., |_, other| *other == owner).next() else { return };
        if let Some(id) = self.first(|job| job.place == Place::Behind && job.lane().as_ref() == Some(&lane)) {
            let time = self.time_in(0);
            self.jobs.entry(id).and_modify(|job| (job.place, job.time) = (Place::InLine, time));
            self.owners.insert(lane, Owner::Job(id));
        }
    }

    fn withdraw(&mut self, id: Id) -> Option<Entry> {
        let job = self.jobs.remove(id)?;
        match (job.place, job.lane()) {
            (Place::Held(number, hour), Some(lane)) => {
                self.owners.insert(lane, Owner::Run(id, number, hour));
            }
            _ => self.free_key_of(Owner::Job(id)),
        }
        Some(job)
    }

    pub fn push(&mut self, id: Id, topic: usize, body: Vec<u8>, options: &Options, hours: u32) -> Pushed {
        if let Some(window) = options.unique {
            let in_window =
                !window.is_zero() && self.windows.get(id).is_some_and(|hour| self.is_recent(*hour));
            if self.jobs.contains_key(id) || in_window {
                return Pushed::Ignored;
            }
            if !window.is_zero() {
                self.windows.insert(id, self.hour);
            }
        }
        let moved = self.withdraw(id).is_some_and(|job| job.place == Place::Delayed);
        let options = Options { unique: None, ..options.clone() };
        let job =
            Entry { topic, body, options, attempts: 0, failures: 0, place: Place::Delayed, time: (0, 0) };
        self.schedule(id, job, hours);
        if moved { Pushed::Moved } else { Pushed::Added }
    }

    pub fn remove(&mut self, id: Id) -> bool {
        self.windows.remove(id);
        self.withdraw(id).is_some()
    }

    pub fn reschedule(&mut self, id: Id, hours: u32) -> bool {
        let Some(job) = self.jobs.get(id).filter(|job| job.state() != State::Reserved).cloned() else {
            return false;
        };
        if hours > 0 || job.place == Place::Delayed {
            if job.attempts == 0 {
                self.withdraw(id);
            }
            self.schedule(id, job, hours);
        }
        true
    }

    fn next_job(&self, topic: usize, will_hold: bool) -> Option<Id> {
        let Controls { paused, rate, concurrency } = self.controls[topic];
        let started = self.starts[topic].iter().filter(|hour| self.is_recent(**hour)).count();
        let held = self.ids(topic, State::Reserved).len();
        if paused
            || rate.is_some_and(|rate| started >= rate.jobs as usize)
            || will_hold && concurrency.is_some_and(|cap| held >= cap as usize)
        {
            return None;
        }
        let in_line = self.jobs.iter().filter(|(_, job)| job.topic == topic && job.place == Place::InLine);
        in_line.min_by_key(|(_, job)| (-job.options.priority, job.time)).map(|(id, _)| *id)
    }

    /// `first_reservation` is none for a pop.
    pub fn take(
        &mut self,
        topics: &[usize],
        max: usize,
        first_reservation: Option<usize>,
    ) -> Vec<(Id, Entry)> {
        let mut taken = Vec::new();
        // A consumer pushes what recurs after its first look.
        for _ in 0..2 {
            for &topic in topics {
                while taken.len() < max
                    && let Some(id) = self.next_job(topic, first_reservation.is_some())
                {
                    taken.push((id, self.hand_out(id, first_reservation.map(|first| first + taken.len()))));
                }
            }
            if let Some((topic, options, _)) =
                self.recurring.clone().filter(|recurring| recurring.2 <= self.hour)
            {
                self.push(RECURRING.1, topic, b"hourly".into(), &options, 0);
                self.recurring = Some((topic, options, self.hour + 1));
            }
        }
        taken
    }

    fn hand_out(&mut self, id: Id, reservation: Option<usize>) -> Entry {
        let mut job = self.jobs.remove(id).unwrap();
        job.attempts += 1;
        self.starts[job.topic].push(self.hour);
        self.trim_starts(job.topic);
        match reservation {
            Some(number) => {
                drop(self.jobs.insert(id, Entry { place: Place::Held(number, self.hour), ..job.clone() }))
            }
            None => self.free_key_of(Owner::Job(id)),
        }
        job
    }

    /// A rate remembers as many starts as it allows.
    pub fn trim_starts(&mut self, topic: usize) {
        let (starts, rate) = (&mut self.starts[topic], self.controls[topic].rate);
        starts.drain(..starts.len().saturating_sub(rate.map_or(0, |rate| rate.jobs as usize)));
    }

    pub fn recur(&mut self, job: Option<(usize, Options)>) {
        let next = self.recurring.take().map_or(self.hour + 1, |recurring| recurring.2);
        self.recurring = job.map(|(topic, options)| (topic, options, next));
    }

    fn run_of(&self, wanted: impl Fn(Id, usize, u32) -> bool) -> Option<Owner> {
        self.owners
            .values()
            .copied()
            .find(|owner| matches!(*owner, Owner::Run(id, number, hour) if wanted(id, number, hour)))
    }

    /// Returns whether the reservation held its job.
    pub fn settle(&mut self, id: Id, reservation: usize, step: &Step) -> bool {
        if !self
            .jobs
            .get(id)
            .is_some_and(|job| matches!(job.place, Place::Held(number, _) if number == reservation))
        {
            self.run_of(|_, number, _| number == reservation)
                .into_iter()
                .for_each(|run| self.free_key_of(run));
            return false;
        }
        let mut job = self.jobs.remove(id).unwrap();
        match step {
            Step::Release(due) | Step::Retry(due, _) => {
                job.failures += u32::from(matches!(step, Step::Retry(..)));
                self.schedule(id, job, (due.delay().as_secs() / 3600) as u32);
                return true;
            }
            Step::Bury(_) => {
                let has_id_as_name = self.letter(job.topic, id).is_none();
                self.dead.push(Letter { id, has_id_as_name, job });
            }
            Step::Delete => {}
        }
        self.free_key_of(Owner::Job(id));
        true
    }

    fn letter(&self, topic: usize, id: Id) -> Option<usize> {
        self.dead
            .iter()
            .position(|letter| letter.job.topic == topic && letter.id == id && letter.has_id_as_name)
    }

    pub fn retry_dead(&mut self, topic: usize, id: Id) -> bool {
        let Some(position) = self.letter(topic, id).filter(|_| !self.jobs.contains_key(id)) else {
            return false;
        };
        let job = self.dead.remove(position).job;
        self.schedule(id, Entry { attempts: 0, failures: 0, ..job }, 0);
        true
    }

    /// `leases` are the reservations by the ends of their leases, which the model is too
    /// coarse to know. Returns whether any lapsed.
    pub fn pass_an_hour(&mut self, leases: &[usize]) -> bool {
        self.hour += 1;
        self.promote();
        let mut lapsed = false;
        for &reservation in leases.iter().rev() {
            if let Some(run) = self.run_of(|_, number, hour| number == reservation && !self.is_recent(hour)) {
                self.free_key_of(run);
                lapsed = true;
            }
            let has_lapsed = |job: &Entry| matches!(job.place, Place::Held(number, hour) if number == reservation && !self.is_recent(hour));
            if let Some(id) = self.first(has_lapsed) {
                let front = -self.time_in(0).1;
                let job = self.jobs.get_mut(id).unwrap();
                let is_ranked = job.options.priority != 0 || job.options.key.is_some();
                job.time = (0, if is_ranked { i64::MIN + i64::from(id.as_bytes()[0]) } else { front });
                (job.place, job.failures, lapsed) = (Place::InLine, job.failures + 1, true);
            }
        }
        lapsed
    }

    /// In order of id.
    pub fn ids(&self, topic: usize, state: State) -> Vec<Id> {
        let dead = self.dead.iter().filter(|letter| state == State::Dead && letter.job.topic == topic);
        let live = self.jobs.iter().filter(|(_, job)| job.topic == topic && job.state() == state);
        let mut ids: Vec<_> = dead.map(|letter| letter.id).chain(live.map(|(id, _)| *id)).collect();
        ids.sort_unstable();
        ids
    }
}
