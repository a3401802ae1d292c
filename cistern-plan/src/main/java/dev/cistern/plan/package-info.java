/// Turns [dev.cistern.plan.Lifetimes] into a [dev.cistern.plan.Plan], checks the plan, and serves
/// it from one allocation.
///
/// The search is in `dev.cistern.plan.solver`. Of the core, this package may use only the api and
/// the spi, and only to make and slice that allocation.
@NullMarked
package dev.cistern.plan;

import org.jspecify.annotations.NullMarked;
