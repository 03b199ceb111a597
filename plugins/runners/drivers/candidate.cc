// Linked into every C++ candidate. It answers the calls that tests.cc sends.
#include <unistd.h>

#include <cstdio>
#include <new>
#include <stdexcept>

#include "boundary.hh"

namespace trainhost {
namespace {

// See isolation/launcher.hpp.
FILE* requests;
FILE* replies;

void send_exception(Exception kind, const char* message) {
  send_reply(Reply::kThrew);
  send_bytes(&kind, 1);
  encode_text(message);
}

template <class Base>
bool is(const std::exception& error) {
  return dynamic_cast<const Base*>(&error) != nullptr;
}

Exception kind_of_exception(const std::exception& error) {
  if (is<std::bad_alloc>(error)) return Exception::kBadAlloc;
  if (is<std::invalid_argument>(error)) return Exception::kInvalidArgument;
  if (is<std::domain_error>(error)) return Exception::kDomainError;
  if (is<std::length_error>(error)) return Exception::kLengthError;
  if (is<std::out_of_range>(error)) return Exception::kOutOfRange;
  if (is<std::logic_error>(error)) return Exception::kLogicError;
  if (is<std::range_error>(error)) return Exception::kRangeError;
  if (is<std::overflow_error>(error)) return Exception::kOverflowError;
  if (is<std::underflow_error>(error)) return Exception::kUnderflowError;
  return is<std::runtime_error>(error) ? Exception::kRuntimeError : Exception::kOther;
}

}  // namespace

void send_bytes(const void* bytes, Size count) { fwrite_unlocked(bytes, 1, count, replies); }

void receive_bytes(void* bytes, Size count) {
  if (fread_unlocked(bytes, 1, count, requests) != count) _exit(0);
}

Size receive_size() {
  Size size = 0;
  receive_bytes(&size, sizeof(size));
  return size;
}

void serve(void (*answer)(), const char* /*signature*/) {
  requests = fdopen(4, "r");
  replies = fdopen(5, "w");
  while (true) {
    char request = 0;
    receive_bytes(&request, 1);
    try {
      answer();
    } catch (const std::exception& error) {
      send_exception(kind_of_exception(error), error.what());
    } catch (const char* message) {
      send_exception(Exception::kText, message);
    } catch (...) {
      send_exception(Exception::kOther, "it threw something that is not a std::exception");
    }
    std::fflush(stdout);
    std::fflush(replies);
  }
}

}  // namespace trainhost
