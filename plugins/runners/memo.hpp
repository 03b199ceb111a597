#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "common/sandbox/hash.hpp"

namespace runners {

// Remembers the results of slow work, for several threads. When it is full, it forgets them all.
template <class Value>
class Memo {
 public:
  explicit Memo(size_t capacity) : capacity_(capacity) {}

  // Calls `make` unless the key is known. Other threads with the same key wait for its result.
  template <class Make>
  Value get(std::string_view key, const Make& make) {
    return get(key, make, [](const Value&) { return false; });
  }

  // The same, but a result that `is_transient` is not remembered.
  template <class Make, class Predicate>
  Value get(std::string_view key, const Make& make, const Predicate& is_transient) {
    const std::shared_ptr<Entry> entry = entry_for(hash_hex(key));
    const std::scoped_lock lock(entry->mutex);
    if (const std::optional<Value>& known = entry->value) return *known;
    Value made = make();
    if (!is_transient(made)) entry->value = made;
    return made;
  }

 private:
  struct Entry {
    std::mutex mutex;
    std::optional<Value> value;
  };

  std::shared_ptr<Entry> entry_for(const std::string& hash) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = entries_.find(hash); found != entries_.end()) return found->second;
    if (entries_.size() >= capacity_) entries_.clear();
    return entries_[hash] = std::make_shared<Entry>();
  }

  size_t capacity_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<Entry>> entries_;
};

}  // namespace runners
