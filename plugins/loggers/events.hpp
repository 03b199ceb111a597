// TensorBoard's event files: protocol buffers in checksummed records. The few messages needed are
// encoded here, because libprotobuf would have to match the version inside LibTorch.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace loggers::events {

// These encode the values of a summary. Several values may be concatenated.
std::string scalar(std::string_view tag, double value);
std::string markdown(std::string_view tag, std::string_view text);

// These encode whole records. A file starts with a file_version record.
std::string file_version(double unix_time);
// Tells readers to discard what earlier files hold from this step on.
std::string session_start(double unix_time, int64_t step);
std::string summary(double unix_time, int64_t step, std::string_view values);

}  // namespace loggers::events
