//! The ways to run a search, none of which may change its answer.

use crate::support::simd::Token;
use crate::{Device, InstructionSet, Options, Schedule};

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Cpu,
    /// Platform 0, device 0. Each new column count, float type or size of k compiles a kernel.
    OpenCl,
}

impl Engine {
    /// The defaults, whatever the environment says.
    pub fn options(self) -> Options {
        let device = match self {
            Self::Cpu => Device::Cpu,
            Self::OpenCl => "opencl:0:0".parse().unwrap(),
        };
        Options {
            device: Some(device),
            schedule: Some(Schedule::Auto),
            ..Options::default()
        }
    }

    /// Options that between them run each variant of the engine's code.
    pub fn variants(self) -> Vec<Options> {
        if self == Self::OpenCl {
            return vec![self.options()];
        }
        let scheduled =
            [Schedule::Direct, Schedule::Buffered, Schedule::Scan].map(|schedule| Options {
                schedule: Some(schedule),
                ..cpu()
            });
        let capped = instruction_sets().into_iter().map(|set| Options {
            instruction_set: Some(set),
            ..cpu()
        });
        capped.chain(scheduled).collect()
    }
}

pub fn cpu() -> Options {
    Engine::Cpu.options()
}

/// Every one that this processor has.
pub fn instruction_sets() -> Vec<InstructionSet> {
    use InstructionSet::*;
    let present = |&set: &InstructionSet| Token::best(Some(set)).set() == set;
    let all = [Avx512, Avx2, Neon, Fallback];
    all.into_iter().filter(present).collect()
}

/// Turns functions of an [`Engine`] into the tests `cpu::name` and `opencl::name`.
macro_rules! on_every_engine {
    ($($name:ident,)*) => {
        mod cpu {$(
            #[test]
            fn $name() {
                super::$name(super::Engine::Cpu);
            }
        )*}
        mod opencl {$(
            #[test]
            fn $name() {
                super::$name(super::Engine::OpenCl);
            }
        )*}
    };
}
pub(crate) use on_every_engine;
