//! A handle on a PHP object.

use std::marker::PhantomData;

use ext_php_rs::ffi;
use ext_php_rs::types::{ZendHashTable, ZendObject, ZendStr, Zval};
use ext_php_rs::zend::ClassEntry;

use super::call::invoke;
use super::{raw, sys, to_string, unless_thrown};
use crate::failure::Result;

/// A raw pointer, since PHP changes objects while we hold them: the compiler may drop any write
/// that it sees go through a `&ZendObject`.
#[derive(Clone, Copy)]
pub struct Object<'a>(*mut ZendObject, PhantomData<&'a Zval>);

impl<'a> Object<'a> {
    pub fn of(value: &'a Zval) -> Option<Self> {
        let value = value.dereference();
        // SAFETY: the value is an object, and keeps it alive.
        value.is_object().then(|| unsafe { Self::from_raw(value.value.obj) })
    }

    /// # Safety
    /// The object stays alive for `'a`.
    pub unsafe fn from_raw(object: *mut ZendObject) -> Self {
        Self(object, PhantomData)
    }

    pub fn as_ptr(self) -> *mut ZendObject {
        self.0
    }

    pub fn class(self) -> &'static ClassEntry {
        // SAFETY: every object has a class, which outlives it.
        unsafe { &*(*self.0).ce }
    }

    /// Another reference to it.
    pub fn to_zval(self) -> Zval {
        let mut value = Zval::new();
        // SAFETY: the object is alive, and this only raises its reference count.
        value.set_object(unsafe { &mut *self.0 });
        value
    }

    /// The slot of a declared property.
    ///
    /// # Safety
    /// The object's class declares or inherits a property at `position`.
    pub unsafe fn slot(self, position: usize) -> *mut Zval {
        // SAFETY: by the caller's promise.
        unsafe { (&raw mut (*self.0).properties_table).cast::<Zval>().add(position) }
    }

    /// False when its slots are sure to be all the properties that it has.
    pub fn may_have_dynamic_properties(self) -> bool {
        // SAFETY: the object is alive.
        unsafe { !(*self.0).properties.is_null() }
    }

    /// Valid until PHP code runs.
    pub fn properties(self) -> &'a ZendHashTable {
        // SAFETY: it returns the object's own table, building that if need be.
        unsafe { &*ffi::zend_std_get_properties(self.0) }
    }

    /// `$object->$name ?? null`, inside the object's own class.
    pub fn get(self, name: &str) -> Result<Zval> {
        let mut temporary = Zval::new();
        // SAFETY: the result points into the object or at `temporary`, and is copied at once.
        let value = unsafe {
            let value = ffi::zend_read_property(
                (*self.0).ce,
                self.0,
                name.as_ptr().cast(),
                name.len(),
                true,
                &mut temporary,
            );
            (*value).dereference().shallow_clone()
        };
        unless_thrown(value)
    }

    /// `$object->$name = $value`, inside the class `scope`.
    pub fn set(self, scope: &ClassEntry, name: &ZendStr, value: &Zval) -> Result<()> {
        // SAFETY: the engine copies the value.
        unsafe { sys::zend_update_property_ex(raw(scope), self.0, raw(name), raw(value.dereference())) };
        unless_thrown(())
    }

    /// Copies each entry of an array into the property that its key names.
    pub fn set_all(self, scope: &ClassEntry, values: &ZendHashTable) -> Result<()> {
        let mut entries = values.iter();
        while let Some((key, value)) = entries.next_zval() {
            self.set(scope, to_string(&key)?.zend_str().expect("a string"), value)?;
        }
        Ok(())
    }

    pub fn call(self, method: &str, arguments: &[Zval]) -> Result<Zval> {
        invoke(self.class(), self.0, method, arguments)
    }
}
