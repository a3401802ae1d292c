/// The `cistern` command. It uses only what the other modules export, and offers no API.
///
/// This package holds the entry point, and may use every package below it. Those depend on one
/// another in one direction: `report` and `plan`, then `replay` and `demo`, then `device`, then
/// `output`.
@NullMarked
package dev.cistern.cli;

import org.jspecify.annotations.NullMarked;
