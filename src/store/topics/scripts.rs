//! The store's scripts. Each is one file in `lua/`, after the pieces in `lua/start/` that it names.
//! It, and a piece after a comma, can use every piece in `lua/lib/`.

use once_cell::sync::Lazy;

use crate::redis::Script;

const DUE: &str = Script::DUE;
const RECEIPT: &str = Script::RECEIPT;
const TAKE_ONE: &str = include_str!("lua/start/take_one.lua");
const PUSH_NEW: &str = include_str!("lua/start/push_new.lua");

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
    returns seeking settling storing taking waiting withdraw
);

macro_rules! script {
    ($name:ident = $file:literal after $($piece:ident)* $(, $shortcut:ident)?) => {
        pub static $name: Lazy<Script> = Lazy::new(|| {
            let (names, helpers) = (include_str!("lua/start/names.lua"), include_str!("lua/start/helpers.lua"));
            Script::new(&[names, Script::CLOCK, $($piece,)* Script::GUARD, helpers, LIBRARY, $($shortcut,)? include_str!($file)])
        });
    };
}

script!(PUSH = "lua/push.lua" after RECEIPT PUSH_NEW DUE);
script!(REMOVE = "lua/remove.lua" after RECEIPT);
script!(RESCHEDULE = "lua/reschedule.lua" after RECEIPT DUE);
script!(TAKE = "lua/take.lua" after RECEIPT DUE, TAKE_ONE);
script!(SETTLE = "lua/settle.lua" after RECEIPT DUE);
script!(DEAD = "lua/dead.lua" after RECEIPT);
script!(CONTROL = "lua/control.lua" after RECEIPT);
script!(RECURRING = "lua/recurring.lua" after RECEIPT);
script!(RENEW = "lua/renew.lua" after);
script!(PROMOTE = "lua/promote.lua" after);
script!(COUNTS = "lua/counts.lua" after);
script!(PEEK = "lua/peek.lua" after);
script!(FIND = "lua/find.lua" after);
script!(TOPICS = "lua/topics.lua" after);
script!(RECURRENCES = "lua/recurrences.lua" after);
script!(MARK = "../cluster/lua/mark.lua" after);
script!(REMOVE_MARKED = "../cluster/lua/remove_marked.lua" after RECEIPT);
