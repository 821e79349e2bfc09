//! Calling PHP code.

use std::ptr;

use ext_php_rs::convert::IntoZval;
use ext_php_rs::ffi;
use ext_php_rs::types::{ZendObject, Zval};
use ext_php_rs::zend::{ClassEntry, ExecutorGlobals};

use super::{fatal, raw, string, sys};
use crate::failure::{Failure, Result};

pub fn find_method(class: &ClassEntry, name: &str) -> Option<*mut ffi::zend_function> {
    // SAFETY: a function table holds pointers to functions.
    let method =
        unsafe { ffi::zend_hash_str_find_ptr_lc(&class.function_table, name.as_ptr().cast(), name.len()) };
    (!method.is_null()).then(|| method.cast())
}

/// Finds a class, loading it if need be.
pub fn class(name: &str) -> Result<Option<&'static ClassEntry>> {
    unless_thrown(fatal::leave(|| ClassEntry::try_find(name)))
}

pub fn call_static(class_name: &str, name: &str, arguments: &[Zval]) -> Result<Zval> {
    let class = class(class_name)?.ok_or_else(|| Failure::Type(format!("there is no class {class_name}")))?;
    invoke(class, ptr::null_mut(), name, arguments)
}

pub(super) fn invoke(
    class: &ClassEntry,
    object: *mut ZendObject,
    name: &str,
    arguments: &[Zval],
) -> Result<Zval> {
    let method =
        find_method(class, name).ok_or_else(|| Failure::Type(format!("there is no method {name}")))?;
    // SAFETY: the engine copies the arguments, and `object` is null or of `class`.
    run(arguments, |result, count, first| unsafe {
        ffi::zend_call_known_function(method, object, raw(class), result, count, first, ptr::null_mut());
    })
}

pub fn call(callable: &Zval, arguments: &[Zval]) -> Result<Zval> {
    // SAFETY: the engine copies the arguments, and throws if `callable` is none.
    run(arguments, |result, count, first| unsafe {
        ffi::_call_user_function_impl(ptr::null_mut(), raw(callable), result, count, first, ptr::null_mut());
    })
}

pub fn call_function(name: &str, arguments: &[Zval]) -> Result<Zval> {
    call(&string(name), arguments)
}

fn run(arguments: &[Zval], call: impl FnOnce(*mut Zval, u32, *mut Zval)) -> Result<Zval> {
    // Made inside, since a fatal error can leave it half written.
    unless_thrown(fatal::leave(|| {
        let mut result = Zval::new();
        call(&mut result, arguments.len() as u32, arguments.as_ptr().cast_mut());
        result
    }))
}

pub fn unless_thrown<T>(value: T) -> Result<T> {
    if ExecutorGlobals::has_exception() { Err(Failure::Pending) } else { Ok(value) }
}

/// Catches the pending exception, unless it is `exit()`, which must go on unwinding.
pub fn catch() -> Option<Zval> {
    // SAFETY: both only compare the object's class.
    let is_exit = |thrown: &ZendObject| unsafe {
        sys::zend_is_unwind_exit(thrown) || sys::zend_is_graceful_exit(thrown)
    };
    if ExecutorGlobals::get().exception().is_none_or(is_exit) {
        return None;
    }
    ExecutorGlobals::take_exception()?.into_zval(false).ok()
}
