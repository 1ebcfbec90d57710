//! The values that a kernel can be passed.

use std::ffi::CStr;

use super::connection::Buffer;

#[derive(Clone, Copy)]
pub(in crate::opencl) enum Argument<'a> {
    Uint(u32),
    /// `None` is a null pointer.
    Pointer(Option<&'a Buffer>),
}

#[cfg(test)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::opencl) enum ParameterKind {
    Uint,
    Pointer,
}

/// The values of one or more consecutive parameters of a kernel.
pub(in crate::opencl) trait Arguments {
    fn append_to<'a>(&'a self, list: &mut Vec<Argument<'a>>);

    /// The parameters that a field of this type, called `name`, stands for.
    #[cfg(test)]
    fn parameters(name: &'static str) -> Vec<(&'static str, ParameterKind)>;
}

/// The values of all parameters of one kernel.
pub(in crate::opencl) trait KernelArguments: Arguments {
    const KERNEL: &'static CStr;
}

macro_rules! single_argument {
    ($type:ty, $kind:ident, |$value:ident| $converted:expr) => {
        impl Arguments for $type {
            fn append_to<'a>(&'a self, list: &mut Vec<Argument<'a>>) {
                let $value = *self;
                list.push(Argument::$kind($converted));
            }

            #[cfg(test)]
            fn parameters(name: &'static str) -> Vec<(&'static str, ParameterKind)> {
                vec![(name, ParameterKind::$kind)]
            }
        }
    };
}

single_argument!(usize, Uint, |count| u32::try_from(count)
    .expect("a layout keeps every count within 32 bits"));
single_argument!(bool, Uint, |flag| flag.into());
single_argument!(&Buffer, Pointer, |buffer| Some(buffer));
single_argument!(Option<&Buffer>, Pointer, |buffer| buffer);
