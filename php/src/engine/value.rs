//! Making and reading PHP values, and calling PHP code.

use std::ptr;

use ext_php_rs::boxed::ZBox;
use ext_php_rs::convert::IntoZval;
use ext_php_rs::ffi;
use ext_php_rs::types::{ZendHashTable, ZendObject, ZendStr, Zval};
use ext_php_rs::zend::{ClassEntry, ExecutorGlobals};

use super::sys;
use crate::failure::{Failure, Result};

pub fn null() -> &'static Zval {
    struct Shared(Zval);
    // SAFETY: a null has no pointer and is never changed.
    unsafe impl Sync for Shared {}
    static NULL: Shared = Shared(Zval::new());
    &NULL.0
}

pub fn string(bytes: impl AsRef<[u8]>) -> Zval {
    let mut value = Zval::new();
    value.set_zend_string(ZendStr::new(bytes, false));
    value
}

pub fn zval(value: impl IntoZval) -> Result<Zval> {
    Ok(value.into_zval(false)?)
}

pub fn list(values: impl ExactSizeIterator<Item = Result<Zval>>) -> Result<Zval> {
    let mut list = ZendHashTable::with_capacity(values.len() as u32);
    for value in values {
        list.push(value?)?;
    }
    zval(list)
}

pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Zval)>) -> Result<Zval> {
    let mut record = ZendHashTable::new();
    for (name, value) in fields {
        record.insert(name, value)?;
    }
    zval(record)
}

/// The engine's functions take `*mut` whether or not they write.
pub fn raw<T>(value: &T) -> *mut T {
    ptr::from_ref(value).cast_mut()
}

/// PHP's `(string)`.
pub fn to_string(value: &Zval) -> Result<Zval> {
    // SAFETY: the result is an owned string, or null with an exception pending.
    let text = unsafe { sys::zval_try_get_string_func(raw(value)).as_mut().map(|text| ZBox::from_raw(text)) };
    let mut value = Zval::new();
    value.set_zend_string(text.ok_or(Failure::Pending)?);
    Ok(value)
}

pub fn find_method(class: &ClassEntry, name: &str) -> Option<*mut ffi::zend_function> {
    // SAFETY: a function table holds pointers to functions.
    let method =
        unsafe { ffi::zend_hash_str_find_ptr_lc(&class.function_table, name.as_ptr().cast(), name.len()) };
    (!method.is_null()).then(|| method.cast())
}

/// Finds a class without loading it.
pub fn loaded_class(name: &str) -> Option<&'static ClassEntry> {
    let mut name = ZendStr::new(name, false);
    // SAFETY: a class lives at least as long as the request.
    unsafe {
        ffi::zend_lookup_class_ex(&raw mut *name, ptr::null_mut(), sys::FETCH_CLASS_NO_AUTOLOAD).as_ref()
    }
}

pub fn is_instance(value: &Zval, class: &str) -> bool {
    value.object().zip(loaded_class(class)).is_some_and(|(object, class)| object.instance_of(class))
}

pub fn call_static(class: &str, name: &str, arguments: &[Zval]) -> Result<Zval> {
    let found = unless_thrown(ClassEntry::try_find(class))?;
    invoke(
        found.ok_or_else(|| Failure::Type(format!("there is no class {class}")))?,
        ptr::null_mut(),
        name,
        arguments,
    )
}

pub(super) fn invoke(
    class: &ClassEntry,
    object: *mut ZendObject,
    name: &str,
    arguments: &[Zval],
) -> Result<Zval> {
    let method =
        find_method(class, name).ok_or_else(|| Failure::Type(format!("there is no method {name}")))?;
    let (mut result, count) = (Zval::new(), arguments.len() as u32);
    // SAFETY: the engine copies the arguments, and `object` is null or of `class`.
    unsafe {
        ffi::zend_call_known_function(
            method,
            object,
            raw(class),
            &mut result,
            count,
            arguments.as_ptr().cast_mut(),
            ptr::null_mut(),
        );
    }
    unless_thrown(result)
}

pub fn call(callable: &Zval, arguments: &[Zval]) -> Result<Zval> {
    let (mut result, count) = (Zval::new(), arguments.len() as u32);
    // SAFETY: the engine copies the arguments, and throws if `callable` is none.
    unsafe {
        ffi::_call_user_function_impl(
            ptr::null_mut(),
            raw(callable),
            &mut result,
            count,
            arguments.as_ptr().cast_mut(),
            ptr::null_mut(),
        );
    }
    unless_thrown(result)
}

pub fn call_function(name: &str, arguments: &[Zval]) -> Result<Zval> {
    call(&string(name), arguments)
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
