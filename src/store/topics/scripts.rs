//! The store's scripts. Each is one file in `lua/`, which can use every piece in `lua/lib/`. Before it
//! come the pieces that it names: Redis builds every function anew at each call, so a shortcut stands
//! ahead of all that it can do without.

use once_cell::sync::Lazy;

use crate::redis::Script;

const ARGUMENTS: &str = Script::ARGUMENTS;
const GUARD: &str = Script::GUARD;
const RECEIPT: &str = Script::RECEIPT;
const COUNTING: &str = include_str!("lua/start/counting.lua");
const DELETE_ONE: &str = include_str!("lua/start/delete_one.lua");
const PUSH_NEW: &str = include_str!("lua/start/push_new.lua");
const TAKE_ONE: &str = include_str!("lua/start/take_one.lua");
const TAKE_TERMS: &str = include_str!("lua/start/take_terms.lua");

/// Lua that builds each piece when a script first reads it from `lib`.
macro_rules! library {
    ($($name:ident)*) => {
        concat!(
            "setmetatable(lib, { __index = function(_, name) local piece\n",
            $(
                "if name == '", stringify!($name), "' then piece = (function()\n",
                include_str!(concat!("lua/lib/", stringify!($name), ".lua")),
                "end)() end\n",
            )*
            "lib[name] = piece return piece end })"
        )
    };
}

const LIBRARY: &str = library!(
    controls holds idle keys letters lifetimes listing mending merging promote ranked records recount rest
    returns settling storing taking waiting withdraw
);

macro_rules! script {
    ($name:ident = $file:literal after $($piece:ident)*) => {
        pub static $name: Lazy<Script> = Lazy::new(|| {
            let (names, helpers) = (include_str!("lua/start/names.lua"), include_str!("lua/start/helpers.lua"));
            Script::new(&[names, Script::CLOCK, $($piece,)* helpers, LIBRARY, include_str!($file)])
        });
    };
}

script!(PUSH = "lua/push.lua" after RECEIPT PUSH_NEW GUARD COUNTING ARGUMENTS);
script!(REMOVE = "lua/remove.lua" after RECEIPT GUARD COUNTING ARGUMENTS);
script!(RESCHEDULE = "lua/reschedule.lua" after RECEIPT GUARD COUNTING ARGUMENTS);
script!(TAKE = "lua/take.lua" after RECEIPT GUARD COUNTING TAKE_TERMS DELETE_ONE TAKE_ONE ARGUMENTS);
script!(SETTLE = "lua/settle.lua" after RECEIPT GUARD COUNTING DELETE_ONE ARGUMENTS);
script!(DEAD = "lua/dead.lua" after RECEIPT GUARD COUNTING ARGUMENTS);
script!(CONTROL = "lua/control.lua" after RECEIPT GUARD COUNTING ARGUMENTS);
script!(RECURRING = "lua/recurring.lua" after RECEIPT GUARD COUNTING ARGUMENTS);
script!(RENEW = "lua/renew.lua" after GUARD COUNTING);
script!(PROMOTE = "lua/promote.lua" after GUARD COUNTING);
script!(COUNTS = "lua/counts.lua" after GUARD COUNTING);
script!(PEEK = "lua/peek.lua" after GUARD COUNTING);
script!(FIND = "lua/find.lua" after GUARD COUNTING);
script!(TOPICS = "lua/topics.lua" after GUARD COUNTING);
script!(RECURRENCES = "lua/recurrences.lua" after GUARD COUNTING);
script!(MARK = "../cluster/lua/mark.lua" after GUARD COUNTING);
script!(REMOVE_MARKED = "../cluster/lua/remove_marked.lua" after RECEIPT GUARD COUNTING ARGUMENTS);
