//! Routes a k-nearest search.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use super::router::Router;
use crate::query::{Batch, Context, NearestWriter, Pass, QuerySet, Reach, Task, validate};
use crate::support::error::{Error, Result};
use crate::support::float::Real;

impl Router<'_> {
    /// Answers all queries, checks `validated` of them by brute force, and names the last backend.
    #[inline(always)]
    pub fn nearest<T: Real>(
        &mut self,
        context: &Context<T>,
        queries: &QuerySet<T>,
        writer: NearestWriter<T>,
        validated: usize,
    ) -> Result<Cow<'static, str>> {
        let writer = NearestWriter {
            outputs: context.points.naming(writer.outputs)?,
            ..writer
        };
        // The caller's keys are not scaled.
        let may_scale = !writer.returns_keys && !context.limits.are_keys();
        let mut pass = NearestPass {
            router: self,
            writer,
            reach: may_scale.then_some(Reach::Nearest),
            validated,
            backend: Cow::default(),
        };
        queries.for_each_batch(context, &mut pass)?;
        Ok(pass.backend)
    }
}

struct NearestPass<'a, 'r, T: Real> {
    router: &'a mut Router<'r>,
    writer: NearestWriter<'a, T>,
    reach: Option<Reach>,
    validated: usize,
    backend: Cow<'static, str>,
}

impl<T: Real> Pass for NearestPass<'_, '_, T> {
    fn search<U: Real>(&mut self, batch: &Batch<U>) -> Result<()> {
        let writer = self.writer.cast::<U>();
        if writer.returns_keys && writer.outputs.rounds() {
            let name = "the keys of a query that f32 cannot hold";
            return Err(Error::argument(name, "f64", "f32"));
        }
        if !batch.context.is_answered.load(Relaxed) {
            self.backend = self.router.run(batch, Task::Nearest(&writer))?;
        }
        validate(batch, &writer, self.validated, self.router.total)
    }

    fn pad(&self, row: usize) {
        self.writer.write_empty(row);
    }

    fn reach(&self) -> Option<Reach> {
        self.reach
    }
}
