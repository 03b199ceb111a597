// Carries calls from C++ tests to their candidate, which is another program. Both include this.
//
// A value travels as the bytes of its numbers and the sizes of its containers. The receiver's own
// type decides how those are read, so nothing that the candidate sends can become any other type.
//
// It is compiled twice for every trial, so it recognises containers by their members, and does not
// include their headers.
#pragma once

#if __cplusplus < 201703L
#error "the runner needs C++17 or later"
#endif

#include <type_traits>
#include <utility>

namespace trainhost {

using Size = decltype(sizeof(0));

// The first byte of a reply. kThrew is followed by an Exception and a text, and kUnfit by nothing.
enum class Reply : char { kReturned, kThrew, kUnfit };
enum class Exception : char {
  kBadAlloc,
  kInvalidArgument,
  kDomainError,
  kLengthError,
  kOutOfRange,
  kLogicError,
  kRangeError,
  kOverflowError,
  kUnderflowError,
  kRuntimeError,
  kText,
  kOther
};

// Zeros after each array, in both programs, so that reading a little too far gives both the same.
constexpr Size kPaddingBytes = 32;

// Both tests.cc and candidate.cc define these.
void send_bytes(const void* bytes, Size count);
void receive_bytes(void* bytes, Size count);
Size receive_size();

// Plain values

template <class T>
using Bare = std::remove_cv_t<std::remove_reference_t<T>>;

template <template <class> class Member, class T, class = void>
constexpr bool kHas = false;
template <template <class> class Member, class T>
constexpr bool kHas<Member, T, std::void_t<Member<T>>> = true;

template <class T>
using Iterator = typename T::iterator;
template <class T>
using Resize = decltype(std::declval<T&>().resize(0));
template <class T>
using Key = typename T::key_type;
template <class T>
using Mapped = typename T::mapped_type;
template <class T>
using Hasher = typename T::hasher;
template <class T>
using Adapted = typename T::container_type;
template <class T>
using HasValue = decltype(std::declval<T&>().has_value(), std::declval<typename T::value_type>());
template <class T>
using Indices = std::make_index_sequence<std::tuple_size<T>::value>;

enum class Kind { kNumber, kText, kArray, kTuple, kSequence, kKeyed, kAdaptor, kOptional, kOther };

template <class T>
constexpr Kind kind_of() {
  if (std::is_arithmetic_v<T>) return Kind::kNumber;
  if (std::is_same_v<T, char*> || std::is_same_v<T, const char*>) return Kind::kText;
  if (std::is_array_v<T>) return Kind::kArray;
  if (kHas<Resize, T> && kHas<Iterator, T>) return Kind::kSequence;
  if (kHas<Key, T>) return Kind::kKeyed;
  if (kHas<Indices, T>) return kHas<Iterator, T> ? Kind::kArray : Kind::kTuple;
  if (kHas<Adapted, T>) return Kind::kAdaptor;
  return kHas<HasValue, T> ? Kind::kOptional : Kind::kOther;
}

template <class T>
constexpr bool is_plain();

template <class T, Size... I>
constexpr bool are_members_plain(std::index_sequence<I...>) {
  return (is_plain<std::remove_cv_t<typename std::tuple_element<I, T>::type>>() && ...);
}

template <class T>
constexpr bool is_plain() {
  constexpr Kind kind = kind_of<T>();
  if constexpr (kind == Kind::kNumber || kind == Kind::kText || kind == Kind::kOther) {
    return kind != Kind::kOther;
  } else if constexpr (std::is_array_v<T>) {
    return is_plain<std::remove_extent_t<T>>();
  } else if constexpr (kind == Kind::kTuple) {
    return are_members_plain<T>(Indices<T>());
  } else {
    return is_plain<typename T::value_type>();
  }
}

// The container inside a stack or a queue.
template <class T>
auto& adapted(T& adaptor) {
  struct Access : Bare<T> {
    static auto member() { return &Access::c; }
  };
  return adaptor.*Access::member();
}

template <class T>
void encode(const T& value);
template <class T>
void decode(T& value);

template <class T, Size... I>
void encode_members(const T& tuple, std::index_sequence<I...>) {
  using std::get;
  (trainhost::encode(get<I>(tuple)), ...);
}

template <class T, Size... I>
void decode_members(T& tuple, std::index_sequence<I...>) {
  using std::get;
  (trainhost::decode(get<I>(tuple)), ...);
}

inline void encode_text(const char* text) {
  const Size size = text != nullptr ? __builtin_strlen(text) : 0;
  const bool is_null = text == nullptr;
  send_bytes(&size, sizeof(size));
  size == 0 ? send_bytes(&is_null, 1) : send_bytes(text, size);
}

inline char* decode_text() {
  const Size size = receive_size();
  char is_null = 0;
  if (size == 0) receive_bytes(&is_null, 1);
  if (is_null != 0 || size + 1 == 0) return nullptr;
  char* text = new char[size + 1]();
  receive_bytes(text, size);
  return text;
}

template <class T>
void encode(const T& value) {
  constexpr Kind kind = kind_of<T>();
  if constexpr (kind == Kind::kNumber) {
    send_bytes(&value, sizeof(value));
  } else if constexpr (kind == Kind::kText) {
    encode_text(value);
  } else if constexpr (kind == Kind::kArray) {
    for (const auto& item : value) trainhost::encode(item);
  } else if constexpr (kind == Kind::kTuple) {
    trainhost::encode_members(value, Indices<T>());
  } else if constexpr (kind == Kind::kAdaptor) {
    trainhost::encode(trainhost::adapted(value));
  } else if constexpr (kind == Kind::kOptional) {
    trainhost::encode(value.has_value());
    if (value) trainhost::encode(*value);
  } else {
    if constexpr (kHas<Hasher, T>) trainhost::encode<Size>(value.bucket_count());
    trainhost::encode<Size>(value.size());
    for (const typename T::value_type& item : value) trainhost::encode(item);
  }
}

// A hash table gets the sender's buckets and is filled backwards, which gives it the same order.
template <class Item, class T>
void decode_keyed(T& value) {
  value.clear();
  if constexpr (kHas<Hasher, T>) {
    if (const Size buckets = receive_size(); buckets != value.bucket_count()) value.rehash(buckets);
  }
  const Size size = receive_size();
  Item* items = new Item[size]();
  for (Size i = 0; i < size; ++i) trainhost::decode(items[i]);
  for (Size i = 0; i < size; ++i) value.insert(items[kHas<Hasher, T> ? size - 1 - i : i]);
  delete[] items;
}

template <class T>
void decode(T& value) {
  constexpr Kind kind = kind_of<T>();
  if constexpr (std::is_same_v<T, bool>) {
    // A bool that is neither 0 nor 1 could count as both.
    char byte = 0;
    receive_bytes(&byte, 1);
    value = byte != 0;
  } else if constexpr (kind == Kind::kNumber) {
    receive_bytes(&value, sizeof(value));
  } else if constexpr (kind == Kind::kText) {
    value = decode_text();
  } else if constexpr (kind == Kind::kArray) {
    for (auto& item : value) trainhost::decode(item);
  } else if constexpr (kind == Kind::kTuple) {
    trainhost::decode_members(value, Indices<T>());
  } else if constexpr (kind == Kind::kAdaptor) {
    trainhost::decode(trainhost::adapted(value));
  } else if constexpr (kind == Kind::kOptional) {
    bool has_value = false;
    trainhost::decode(has_value);
    has_value ? trainhost::decode(value.emplace()) : value.reset();
  } else if constexpr (kHas<Mapped, T>) {
    trainhost::decode_keyed<std::pair<Key<T>, Mapped<T>>>(value);
  } else if constexpr (kind == Kind::kKeyed) {
    trainhost::decode_keyed<Key<T>>(value);
  } else {
    value.resize(receive_size());
    for (auto&& item : value) {
      // A vector<bool> gives proxies.
      if constexpr (std::is_lvalue_reference_v<decltype(item)>) {
        trainhost::decode(item);
      } else {
        bool bit = false;
        trainhost::decode(bit);
        item = bit;
      }
    }
  }
}

// Signatures, which are types of pointers to functions

// A parameter that is a pointer stands for an array.
template <class P>
using Content = Bare<std::remove_pointer_t<P>>;
// Whether the caller sees changes to the argument.
template <class P>
constexpr bool kIsMutable = (std::is_pointer_v<P> || std::is_lvalue_reference_v<P>) &&
                            !std::is_const_v<std::remove_pointer_t<std::remove_reference_t<P>>>;

template <class R, class... P>
constexpr bool is_plain_signature(R (*)(P...)) {
  return (std::is_void_v<R> || is_plain<Bare<R>>()) && (is_plain<Content<P>>() && ...);
}

// Drops `noexcept`.
template <class R, class... P>
auto signature_of(R (*)(P...)) -> R (*)(P...);
// The signature with these parameters, and the result that a Function gives for them.
template <class Function, class... P>
auto signature_for(void (*)(P...)) -> Bare<decltype(Function()(std::declval<P&>()...))> (*)(P...);

// The tests' side, with tests.cc

void begin_call();
// Throws what the candidate threw.
void await_reply();
bool is_stub();
// How many items lie at `pointer`. It ends the tests if that is not known.
Size extent_of(const void* pointer, Size item_bytes, bool is_text);

// What the tests give for a pointer. Unlike a pointer, it keeps an array's length.
template <class T>
struct Array {
  Array(decltype(nullptr)) {}
  template <class Given, class = std::enable_if_t<std::is_convertible_v<Given, const T*>>>
  Array(Given&& given)
      : items(const_cast<T*>(static_cast<const T*>(given))),
        is_writable(std::is_convertible_v<std::decay_t<Given>, T*>) {
    constexpr Size kExtent = std::extent_v<std::remove_reference_t<Given>>;
    size = kExtent > 0 ? kExtent : extent_of(items, sizeof(T), std::is_same_v<T, char>);
  }

  T* items = nullptr;
  Size size = 0;
  bool is_writable = false;
};

template <class P>
using Argument = std::conditional_t<std::is_pointer_v<P>, Array<Content<P>>, P>;

template <class P>
void send_argument(const Argument<P>& argument) {
  if constexpr (std::is_pointer_v<P>) {
    trainhost::encode(argument.items == nullptr);
    trainhost::encode(argument.size);
    for (Size i = 0; i < argument.size; ++i) trainhost::encode(argument.items[i]);
  } else {
    trainhost::encode(argument);
  }
}

// An empty string or vector that stays empty is left alone. It may be no object at all, but the
// spare capacity of the vector that it lies in.
template <class T>
void receive_item(T& item, bool copies_back) {
  if constexpr (std::is_array_v<T>) {
    for (auto& inner : item) trainhost::receive_item(inner, copies_back);
  } else {
    T changed{};
    trainhost::decode(changed);
    if constexpr (kind_of<T>() == Kind::kSequence) {
      if (changed.empty() && item.empty()) return;
    }
    if (copies_back) item = std::move(changed);
  }
}

template <class P>
void receive_changes(Argument<P>& argument, bool copies_back) {
  if constexpr (kIsMutable<P> && std::is_pointer_v<P>) {
    for (Size i = 0; i < argument.size; ++i) {
      trainhost::receive_item(argument.items[i], copies_back && argument.is_writable);
    }
  } else if constexpr (kIsMutable<P>) {
    trainhost::receive_item(argument, copies_back);
  }
}

template <Size I, class First, class... Rest>
struct Nth : Nth<I - 1, Rest...> {};
template <class First, class... Rest>
struct Nth<0, First, Rest...> {
  using Type = First;
};

// What the function that stands in for the candidate is made of.
template <class Signature>
struct Proxy;
template <class R, class... P>
struct Proxy<R (*)(P...)> {
  static_assert(is_plain_signature(static_cast<R (*)(P...)>(nullptr)), "TRAINHOST_NOT_PLAIN");

  using Result = Bare<R>;
  template <Size I>
  using Parameter = Argument<typename Nth<I, P..., void>::Type>;

  static Result call(bool copies_back, Argument<P>&... arguments) {
    copies_back = (copies_back || std::is_void_v<R>) && !is_stub();
    begin_call();
    (trainhost::send_argument<P>(arguments), ...);
    await_reply();
    (trainhost::receive_changes<P>(arguments, copies_back), ...);
    if constexpr (!std::is_void_v<R>) {
      Result result{};
      trainhost::decode(result);
      return result;
    }
  }
};

// The candidate's side, with candidate.cc

// Calls `answer` for each request. `signature` is only there to be kept in the program's file.
[[noreturn]] void serve(void (*answer)(), const char* signature);

template <class P>
struct Received {
  void receive() { trainhost::decode(value); }
  void send_changes() const {
    if constexpr (kIsMutable<P>) trainhost::encode(value);
  }

  Bare<P> value{};
};

template <class T>
struct Received<T*> {
  static constexpr Size kPadding = kPaddingBytes / sizeof(T) + 1;

  ~Received() { delete[] padded; }
  void receive() {
    bool is_null = false;
    trainhost::decode(is_null);
    size = receive_size();
    padded = new Bare<T>[size + 2 * kPadding]();
    value = is_null ? nullptr : padded + kPadding;
    for (Size i = 0; i < size; ++i) trainhost::decode(padded[kPadding + i]);
  }
  void send_changes() const {
    for (Size i = 0; kIsMutable<T*> && i < size; ++i) trainhost::encode(padded[kPadding + i]);
  }

  Bare<T>* padded = nullptr;
  Bare<T>* value = nullptr;
  Size size = 0;
};

inline void send_reply(Reply reply) { send_bytes(&reply, 1); }

template <class R, class Function, class... Arguments>
void answer_with(Arguments&&... arguments) {
  (arguments.receive(), ...);
  if constexpr (std::is_void_v<R>) {
    Function()(arguments.value...);
    send_reply(Reply::kReturned);
    (arguments.send_changes(), ...);
  } else {
    auto&& own = Function()(arguments.value...);
    const R& result = own;
    // 2.5 must not pass for 2.
    if constexpr (std::is_integral_v<R> && std::is_arithmetic_v<Bare<decltype(own)>>) {
      if (result != own) return send_reply(Reply::kUnfit);
    }
    send_reply(Reply::kReturned);
    (arguments.send_changes(), ...);
    trainhost::encode(result);
  }
}

template <class Function, class R, class... P>
void answer(R (*)(P...)) {
  trainhost::answer_with<Bare<R>, Function>(Received<P>()...);
}

// The runner reads the signature from this function's name, with all aliases resolved. If it is not
// plain, compiling the tests says so, and the candidate is never run.
template <class TrainhostSignature>
const char* name_of() {
  return __PRETTY_FUNCTION__;
}

template <class Signature, class Function>
[[noreturn]] void serve() {
  const auto answer_call = [] {
    if constexpr (is_plain_signature(Signature())) trainhost::answer<Function>(Signature());
  };
  serve(answer_call, name_of<Signature>());
}

}  // namespace trainhost
