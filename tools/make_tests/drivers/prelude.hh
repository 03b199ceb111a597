// Precompiled, and included before the variants of a C++ function: the standard headers that such
// functions use, and the conversion of arguments and results from and to JSON.
#define _GLIBCXX_BITS_SPECFUN_H  // Every program would instantiate these functions of <cmath>.
#include <algorithm>
#include <array>
#include <bitset>
#include <cassert>
#include <cctype>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <iostream>
#include <iterator>
#include <limits>
#include <list>
#include <map>
#include <numeric>
#include <queue>
#include <set>
#include <sstream>
#include <stack>
#include <stdexcept>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

// The driver's program has the one copy of these.
extern template class std::basic_string<char>;
extern template class std::vector<int>;
extern template class std::vector<std::string>;
extern template class std::vector<std::vector<int>>;

namespace driver {

// Returns false, or throws once the call has used up its steps.
bool step();
// Chooses the bytes that new heap memory holds.
void fill_heap(bool with_pattern);

// Each reads one value, after any commas and spaces, and moves `text` past it.
double read_number(const char*& text);
std::string read_string(const char*& text);
void read_opening(const char*& text);
bool read_closing(const char*& text);

void write_integer(long long value, std::string& out);
void write_real(double value, std::string& out);
void write_string(const std::string& value, std::string& out);

template <class Type>
Type read(const char*& text) {
  if constexpr (std::is_same_v<Type, std::string>) {
    return read_string(text);
  } else if constexpr (std::is_same_v<Type, char>) {
    return read_string(text)[0];
  } else if constexpr (std::is_arithmetic_v<Type>) {
    return static_cast<Type>(read_number(text));
  } else {
    Type items;
    for (read_opening(text); !read_closing(text);) {
      items.push_back(read<typename Type::value_type>(text));
    }
    return items;
  }
}

template <class Type>
void write(const Type& value, std::string& out) {
  if constexpr (std::is_same_v<Type, std::string>) {
    write_string(value, out);
  } else if constexpr (std::is_same_v<Type, char>) {
    write_string(std::string(1, value), out);
  } else if constexpr (std::is_same_v<Type, bool>) {
    out += value ? "true" : "false";
  } else if constexpr (std::is_floating_point_v<Type>) {
    write_real(value, out);
  } else if constexpr (std::is_integral_v<Type>) {
    // An unsigned result that wrapped around must not look like a small negative one.
    write_integer(value > LLONG_MAX ? LLONG_MAX : value, out);
  } else {
    out += '[';
    for (size_t i = 0; i < value.size(); ++i) {
      if (i > 0) out += ',';
      write<typename Type::value_type>(value[i], out);
    }
    out += ']';
  }
}

// Braces evaluate their items from left to right, which a call's parentheses do not.
template <class Result, class... Parameters>
struct Call {
  Call(Result (*function)(Parameters...), std::string& out, std::decay_t<Parameters>... arguments) {
    write<std::decay_t<Result>>(function(static_cast<Parameters&&>(arguments)...), out);
  }
};

template <class Result, class... Parameters>
void call(Result (*function)(Parameters...), const char* arguments, std::string& out, bool is_twin) {
  fill_heap(is_twin);
  read_opening(arguments);
  Call<Result, Parameters...>{function, out, read<std::decay_t<Parameters>>(arguments)...};
}

}  // namespace driver

using namespace std;
