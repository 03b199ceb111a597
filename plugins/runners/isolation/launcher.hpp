// What a runner and candidate-launcher agree on. The drivers rely on it too.
#pragma once

namespace runners {

// Files of the job that are removed before the candidate starts.
inline constexpr const char* kLauncherFile = "candidate-launcher";
inline constexpr const char* kTestsFile = "tests";

// The candidate's command, with a line break after each word. If it is unset, nothing is started.
inline constexpr const char* kCandidateVariable = "TRAINHOST_CANDIDATE";

// The channel between the tests and the candidate has these descriptors in both processes.
inline constexpr int kChannelInput = 4;
inline constexpr int kChannelOutput = 5;

}  // namespace runners
