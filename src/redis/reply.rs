//! Reads replies in RESP2. The `redis` crate's parser takes a large string 8 KiB at a time, and starts
//! on it anew for each piece, so strings and the lists around them are framed here.

use std::io::{self, BufRead, ErrorKind, Read};

use redis::Value;

/// Redis's own limit.
const LONGEST_STRING: usize = 512 << 20;
const LONGEST_LINE: u64 = 1 << 20;
/// `CLUSTER SHARDS` nests four deep.
const DEEPEST: usize = 16;

pub(super) fn read(source: &mut impl BufRead) -> io::Result<Value> {
    read_nested(source, 0)
}

fn read_nested(source: &mut impl BufRead, depth: usize) -> io::Result<Value> {
    let mut line = Vec::with_capacity(16);
    source.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let length = || str::from_utf8(&line[1..]).ok()?.trim_end().parse::<usize>().ok();
    match (line[0], length()) {
        (b'$', Some(length @ ..=LONGEST_STRING)) => {
            let mut bytes = vec![0; length + 2];
            source.read_exact(&mut bytes)?;
            bytes.truncate(length);
            Ok(Value::BulkString(bytes))
        }
        (b'*', Some(length)) if depth < DEEPEST => {
            (0..length).map(|_| read_nested(source, depth + 1)).collect::<io::Result<_>>().map(Value::Array)
        }
        _ => redis::parse_redis_value(&line).map_err(io::Error::other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_read_as_the_crate_reads_them_however_they_arrive() {
        let reply =
            b"*7\r\n$4\r\na\r\nb\r\n$0\r\n\r\n$-1\r\n*-1\r\n*2\r\n:-7\r\n*0\r\n+OK\r\n-OOM no room\r\n";
        for piece in [1, 3, 4096] {
            let twice = reply.repeat(2);
            let mut source = io::BufReader::with_capacity(piece, &twice[..]);
            for _ in 0..2 {
                assert_eq!(read(&mut source).unwrap(), redis::parse_redis_value(reply).unwrap());
            }
        }
        for end in 0..reply.len() {
            assert!(read(&mut &reply[..end]).is_err(), "{end}");
        }
    }

    #[test]
    fn what_is_not_redis_is_an_error() {
        let deep = "*1\r\n".repeat(100_000);
        for reply in
            ["HTTP/1.1 400 Bad Request\r\n", "$99999999999\r\nab\r\n", "*99999999999\r\n:1\r\n", "\n", &deep]
        {
            assert!(read(&mut reply.as_bytes()).is_err(), "{}", &reply[..1]);
        }
    }
}
