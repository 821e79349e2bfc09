//! Which hash slot of a Cluster a request is for, and keeping scripts off a slot that is moving.

use redis::{Cmd, Value};

use super::{Request, reply};

pub(crate) const SLOTS: u16 = 16384;

/// What is between a key's first braces, unless that is nothing. Keys with one tag share a slot.
pub(crate) fn tag(key: &[u8]) -> Option<&[u8]> {
    let rest = &key[key.iter().position(|byte| *byte == b'{')? + 1..];
    Some(&rest[..rest.iter().position(|byte| *byte == b'}')?]).filter(|tag| !tag.is_empty())
}

pub(crate) fn of(key: &[u8]) -> u16 {
    crc16::State::<crc16::XMODEM>::calculate(tag(key).unwrap_or(key)) % SLOTS
}

/// A request, read back into the words of its commands.
pub(super) struct Words(Vec<Vec<Vec<u8>>>);

impl Words {
    pub fn of(request: &Request<'_>) -> Self {
        let mut unread = request.packed.as_slice();
        let word = |word| if let Value::BulkString(bytes) = word { bytes } else { Vec::new() };
        let command = |_| match reply::read(&mut unread) {
            Ok(Value::Array(words)) => words.into_iter().map(word).collect(),
            _ => unreachable!("a request is made of commands"),
        };
        Self((0..request.replies).map(command).collect())
    }

    /// The first key. All keys of a request share its slot.
    pub fn key(&self) -> Option<&[u8]> {
        self.0
            .iter()
            .find_map(|words| match &words[0][..] {
                b"EVALSHA" | b"EVAL" => words.get(3),
                b"INFO" | b"SCAN" | b"SCRIPT" | b"CONFIG" | b"CLIENT" => None,
                _ => words.get(1),
            })
            .map(Vec::as_slice)
    }

    /// Declares one more key for each script, a key that never exists.
    ///
    /// While a slot moves, its old node fails any command on a key that it does not have, and a script
    /// that fails half way keeps its writes. With such a key declared, the node refuses the whole
    /// script, and the new node refuses it too until the slot is its own, since we never say ASKING.
    pub fn guarded(&self) -> Vec<Cmd> {
        let guard = |words: &Vec<Vec<u8>>| {
            let mut command = Cmd::new();
            match &words[..] {
                [name, hash, _, key, arguments @ ..] if name == b"EVALSHA" => command
                    .arg(name)
                    .arg(hash)
                    .arg(2)
                    .arg(key)
                    .arg([key, &b":absent"[..]].concat())
                    .arg(arguments),
                _ => command.arg(words),
            };
            command
        };
        self.0.iter().map(guard).collect()
    }
}
