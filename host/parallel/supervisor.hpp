#pragma once

namespace trainhost {

// Runs this process's command again as `count` ranks on this machine, which talk over loopback and
// share its cores. It passes signals on, leaves no rank behind, and returns the run's exit code.
int supervise(int count);

}  // namespace trainhost
