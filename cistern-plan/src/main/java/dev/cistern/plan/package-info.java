/// Turns [dev.cistern.plan.Lifetimes] into a [dev.cistern.plan.Plan], checks it, and serves it from
/// one allocation. Only [dev.cistern.plan.PlannedMemory] touches memory.
@NullMarked
package dev.cistern.plan;

import org.jspecify.annotations.NullMarked;
