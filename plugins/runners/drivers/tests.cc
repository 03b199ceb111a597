// Linked into all C++ tests with --wrap=main. It calls their main, sends their calls to the
// candidate, and reports on descriptor 3.
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <new>
#include <stdexcept>
#include <typeinfo>

#include "boundary.hh"

extern "C" int __real_main(int argc, char** argv, char** environment);
// Only programs that use GoogleTest define it.
extern "C" __attribute__((weak)) bool trainhost_every_test_passed();

namespace trainhost {
namespace {

char token[33];
// See isolation/launcher.hpp.
FILE* replies;
FILE* requests;
// "odd" or "zero" if there is no candidate, and constants stand in for its answers.
const char* stub;
bool has_last_call_thrown;

// Comes before each block of the heap. TransCoder's harnesses pass arrays as &vector.front(), and
// the size of the block is the only trace of their length.
struct alignas(16) Block {
  Block* previous;
  Block* next;
  Size size;
  char padding[kPaddingBytes];
};
Block blocks{&blocks, &blocks};
pthread_mutex_t blocks_mutex = PTHREAD_MUTEX_INITIALIZER;

struct BlocksLock {
  BlocksLock() { pthread_mutex_lock(&blocks_mutex); }
  ~BlocksLock() { pthread_mutex_unlock(&blocks_mutex); }
};

struct OtherException : std::exception {
  explicit OtherException(const char* message) : message(message) {}
  const char* what() const noexcept override { return message; }

  const char* message;
};

[[noreturn]] void report(const char* verdict, const char* detail) {
  std::cout.flush();
  std::fflush(stdout);
  dprintf(3, "%s %s %.2000s", token, verdict, detail);
  _exit(0);
}

// Before any of the tests' constructors.
__attribute__((constructor(101))) void start() {
  if (read(STDIN_FILENO, token, sizeof(token) - 1) <= 0) _exit(1);
  stub = std::getenv("TRAINHOST_STUB");
  replies = fdopen(4, "r");
  requests = fdopen(5, "w");
}

bool is_odd_stub() { return std::strcmp(stub, "odd") == 0; }

[[noreturn]] void throw_as_candidate_did() {
  Exception kind{};
  receive_bytes(&kind, 1);
  const char* text = decode_text();
  const char* message = text != nullptr ? text : "";
  has_last_call_thrown = true;
  switch (kind) {
    case Exception::kBadAlloc:
      report("memory_limit", message);
    case Exception::kInvalidArgument:
      throw std::invalid_argument(message);
    case Exception::kDomainError:
      throw std::domain_error(message);
    case Exception::kLengthError:
      throw std::length_error(message);
    case Exception::kOutOfRange:
      throw std::out_of_range(message);
    case Exception::kLogicError:
      throw std::logic_error(message);
    case Exception::kRangeError:
      throw std::range_error(message);
    case Exception::kOverflowError:
      throw std::overflow_error(message);
    case Exception::kUnderflowError:
      throw std::underflow_error(message);
    case Exception::kRuntimeError:
      throw std::runtime_error(message);
    case Exception::kText:
      throw message;
    default:
      throw OtherException(message);
  }
}

}  // namespace

bool is_stub() { return stub != nullptr; }

void send_bytes(const void* bytes, Size count) {
  if (!is_stub()) fwrite_unlocked(bytes, 1, count, requests);
}

void receive_bytes(void* bytes, Size count) {
  if (is_stub()) {
    std::memset(bytes, is_odd_stub() ? 0xC5 : 0, count);
  } else if (fread_unlocked(bytes, 1, count, replies) != count) {
    // The launcher ends this process in the way that the candidate's ended.
    while (true) pause();
  }
}

Size receive_size() {
  if (is_stub()) return is_odd_stub() ? 1 : 0;
  Size size = 0;
  receive_bytes(&size, sizeof(size));
  return size;
}

void begin_call() {
  has_last_call_thrown = false;
  send_bytes("", 1);
}

void await_reply() {
  if (is_stub()) return;
  std::fflush(requests);
  Reply reply{};
  receive_bytes(&reply, 1);
  if (reply == Reply::kThrew) throw_as_candidate_did();
  if (reply != Reply::kReturned) report("failed", "its result does not fit the problem's type");
}

Size extent_of(const void* pointer, Size item_bytes, bool is_text) {
  if (pointer == nullptr) return 0;
  {
    const BlocksLock lock;
    for (const Block* block = blocks.next; block != &blocks; block = block->next) {
      if (block + 1 == pointer) return block->size / item_bytes;
    }
  }
  if (is_text) return std::strlen(static_cast<const char*>(pointer)) + 1;
  report("unjudgeable",
         "a pointer to an array of unknown length cannot pass between the candidate and the tests");
}

}  // namespace trainhost

// Blocks are zeroed, so that a vector's spare capacity shows the candidate nothing.
void* operator new(std::size_t size) {
  using trainhost::Block, trainhost::blocks;
  const std::size_t total = sizeof(Block) + size + trainhost::kPaddingBytes;
  auto* block = static_cast<Block*>(total > size ? std::calloc(1, total) : nullptr);
  if (block == nullptr) throw std::bad_alloc();
  const trainhost::BlocksLock lock;
  *block = {&blocks, blocks.next, size};
  blocks.next = blocks.next->previous = block;
  return block + 1;
}

void operator delete(void* pointer) noexcept {
  if (pointer == nullptr) return;
  trainhost::Block* block = static_cast<trainhost::Block*>(pointer) - 1;
  const trainhost::BlocksLock lock;
  block->previous->next = block->next;
  block->next->previous = block->previous;
  std::free(block);
}

extern "C" void __wrap___assert_fail(const char* claim, const char* file, unsigned line,
                                     const char* /*function*/) {
  char detail[2000];
  std::snprintf(detail, sizeof(detail), "%s:%u: assert(%s)", file, line, claim);
  trainhost::report("failed", detail);
}

extern "C" int __wrap_main(int argc, char** argv, char** environment) {
  using trainhost::has_last_call_thrown, trainhost::report;
  try {
    if (__real_main(argc, argv, environment) != 0) report("failed", "");
    if (trainhost_every_test_passed && !trainhost_every_test_passed()) {
      report("failed", "no test ran, or one was skipped or failed");
    }
    report("passed", "");
  } catch (const std::bad_alloc& error) {
    report("memory_limit", error.what());
  } catch (const std::exception& error) {
    // Tests throw this very type; the library throws those derived from it.
    const bool is_failure = typeid(error) == typeid(std::runtime_error) && !has_last_call_thrown;
    report(is_failure ? "failed" : "runtime_error", error.what());
  } catch (const char* message) {
    report(has_last_call_thrown ? "runtime_error" : "failed", message);
  } catch (...) {
    report("runtime_error", "it threw something that is not a std::exception");
  }
}
