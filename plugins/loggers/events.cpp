#include "loggers/events.hpp"

#include <array>
#include <bit>
#include <boost/crc.hpp>

namespace loggers::events {
namespace {

static_assert(std::endian::native == std::endian::little);

// The numbers of the fields, from TensorFlow's event.proto, summary.proto and tensor.proto.
enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5, kSessionLog = 7 };
enum ValueField { kTag = 1, kSimpleValue = 2, kTensor = 8, kMetadata = 9 };
enum TensorField { kDtype = 1, kShape = 2, kStrings = 8 };
// Summary.value, SessionLog.status, SummaryMetadata.plugin_data and PluginData.plugin_name.
constexpr int kFirstField = 1;
constexpr int kStringDtype = 7;
constexpr int kSessionStarted = 1;

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

template <class Number>
std::string raw(Number number) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(Number)>>(number);
  return {bytes.begin(), bytes.end()};
}

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string key(int field, WireType type) { return varint(field << 3 | type); }

std::string integer(int field, int64_t number) { return key(field, kVarint) + varint(number); }

std::string nested(int field, std::string_view bytes) {
  return (key(field, kDelimited) + varint(bytes.size())).append(bytes);
}

// CRC-32C, masked.
std::string checksum(std::string_view bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return raw<uint32_t>(std::rotr<uint32_t>(crc.checksum(), 15) + 0xA282EAD8);
}

std::string record(double unix_time, int64_t step, const std::string& content) {
  const std::string event =
      key(kWallTime, kFixed64) + raw(unix_time) + integer(kStep, step) + content;
  const std::string length = raw<uint64_t>(event.size());
  return length + checksum(length) + event + checksum(event);
}

}  // namespace

std::string scalar(std::string_view tag, double value) {
  return nested(kFirstField,
                nested(kTag, tag) + key(kSimpleValue, kFixed32) + raw(static_cast<float>(value)));
}

std::string markdown(std::string_view tag, std::string_view text) {
  const std::string tensor =
      integer(kDtype, kStringDtype) + nested(kShape, "") + nested(kStrings, text);
  const std::string metadata = nested(kFirstField, nested(kFirstField, "text"));
  return nested(kFirstField,
                nested(kTag, tag) + nested(kTensor, tensor) + nested(kMetadata, metadata));
}

std::string file_version(double unix_time) {
  return record(unix_time, 0, nested(kFileVersion, "brain.Event:2"));
}

std::string session_start(double unix_time, int64_t step) {
  return record(unix_time, step, nested(kSessionLog, integer(kFirstField, kSessionStarted)));
}

std::string summary(double unix_time, int64_t step, std::string_view values) {
  return record(unix_time, step, nested(kSummary, values));
}

}  // namespace loggers::events
