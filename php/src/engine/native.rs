//! Rust state inside a PHP object. Unlike `#[php_class]`, it survives subclassing and cloning.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::ptr;

use ext_php_rs::ffi;
use ext_php_rs::types::{ZendObject, Zval};
use ext_php_rs::zend::{ClassEntry, ZendObjectHandlers};

use super::Object;

#[repr(C)]
struct Storage<T> {
    state: T,
    /// Last, since its properties follow it.
    object: ZendObject,
}

/// The object handlers of a class that carries a `T`.
pub struct Native<T> {
    handlers: ZendObjectHandlers,
    state: PhantomData<fn() -> T>,
}

// SAFETY: the handlers are function pointers and an offset, never changed once built.
unsafe impl<T> Sync for Native<T> {}
// SAFETY: as above.
unsafe impl<T> Send for Native<T> {}

impl<T: Default> Native<T> {
    /// Objects cannot be cloned unless `adjust` sets `clone_obj`.
    pub fn new(adjust: impl FnOnce(&mut ZendObjectHandlers)) -> Self {
        // SAFETY: the standard handlers are constant.
        let mut handlers = unsafe { ffi::std_object_handlers };
        handlers.offset = offset_of!(Storage<T>, object) as i32;
        handlers.free_obj = Some(Self::free);
        handlers.clone_obj = None;
        adjust(&mut handlers);
        Self { handlers, state: PhantomData }
    }

    /// The body of a class's `create_object`.
    ///
    /// # Safety
    /// `class` is the class with these handlers, or a subclass.
    pub unsafe fn create(&'static self, class: *mut ClassEntry) -> *mut ZendObject {
        // SAFETY: the block has room for every property, and for the guard slot of `__get`, since
        // `ZendObject` includes one slot. The engine frees it by way of `offset`.
        unsafe {
            let size =
                size_of::<Storage<T>>() + (*class).default_properties_count as usize * size_of::<Zval>();
            let layout = Layout::from_size_align_unchecked(size, align_of::<Storage<T>>());
            let storage = ext_php_rs::alloc::emalloc(layout).cast::<Storage<T>>();
            (&raw mut (*storage).state).write(T::default());
            let object = &raw mut (*storage).object;
            ffi::zend_object_std_init(object, class);
            ffi::object_properties_init(object, class);
            (*object).handlers = &self.handlers;
            object
        }
    }

    /// None for an object of another class.
    pub fn state<'a>(&self, object: Object<'a>) -> Option<&'a T> {
        // SAFETY: only `create` gives an object these handlers.
        unsafe {
            ptr::eq((*object.as_ptr()).handlers, &self.handlers)
                .then(|| &(*Self::storage(object.as_ptr())).state)
        }
    }

    fn storage(object: *mut ZendObject) -> *mut Storage<T> {
        object.wrapping_byte_sub(offset_of!(Storage<T>, object)).cast()
    }

    unsafe extern "C" fn free(object: *mut ZendObject) {
        // SAFETY: the engine calls this once, for an object from `create`.
        unsafe {
            ptr::drop_in_place(&raw mut (*Self::storage(object)).state);
            ffi::zend_object_std_dtor(object);
        }
    }
}
