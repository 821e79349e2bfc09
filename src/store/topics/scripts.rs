//! The store's scripts. Each is one file in `lua/`, after the shared pieces that it needs.

use once_cell::sync::Lazy;

use crate::redis::Script;

const BASE: &str = include_str!("lua/lib/base.lua");
const HOLDS: &str = include_str!("lua/lib/holds.lua");
const IDLE: &str = include_str!("lua/lib/idle.lua");
const LETTERS: &str = include_str!("lua/lib/letters.lua");
const PROMOTION: &str = include_str!("lua/lib/promote.lua");
const REST: &str = include_str!("lua/lib/rest.lua");
const SETTLING: &str = include_str!("lua/lib/settle.lua");
const WAITING: &str = include_str!("lua/lib/waiting.lua");
const WITHDRAW: &str = include_str!("lua/lib/withdraw.lua");
const DUE: &str = Script::DUE;
const RECEIPT: &str = Script::RECEIPT;

macro_rules! script {
    ($name:ident = $file:literal after $($piece:ident)*) => {
        pub static $name: Lazy<Script> = Lazy::new(|| Script::new(&[BASE, Script::CLOCK, $($piece,)* include_str!($file)]));
    };
}

script!(PUSH = "lua/push.lua" after RECEIPT DUE IDLE WAITING HOLDS WITHDRAW);
script!(REMOVE = "lua/remove.lua" after RECEIPT IDLE WAITING HOLDS WITHDRAW);
script!(TAKE = "lua/take.lua" after RECEIPT DUE IDLE WAITING HOLDS LETTERS SETTLING PROMOTION REST);
script!(SETTLE = "lua/settle.lua" after RECEIPT DUE IDLE WAITING HOLDS LETTERS SETTLING);
script!(RENEW = "lua/renew.lua" after);
script!(PROMOTE = "lua/promote.lua" after IDLE WAITING HOLDS PROMOTION);
script!(COUNTS = "lua/counts.lua" after IDLE WAITING HOLDS PROMOTION);
script!(PEEK = "lua/peek.lua" after LETTERS);
script!(DEAD = "lua/dead.lua" after RECEIPT IDLE WAITING LETTERS);
