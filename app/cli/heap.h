// Tunes glibc's malloc. Call these before a second thread starts.
#pragma once

namespace fleetprof {

// For a process that runs for months, and must give memory back.
void TuneHeapForServing();
// For one that ends soon, and would spend a fifth of its time on page faults.
void TuneHeapForImport();

}  // namespace fleetprof
