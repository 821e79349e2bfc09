//! What ext-php-rs leaves to us: classes that behave like userland ones, and calls into PHP.

mod call;
mod class;
mod fatal;
mod native;
mod object;
mod source;
pub mod sys;
mod value;

pub use call::*;
pub(crate) use class::method;
pub use class::{Call, Method, Parameter, Registered, declare};
pub use fatal::{enter, intercept};
pub use native::Native;
pub use object::Object;
pub use source::run_source;
pub use value::*;
