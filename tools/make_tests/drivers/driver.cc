// Compiles the variants of a C++ function into one library, and calls each in a fork. Its arguments
// are the compiler's command. The protocol is in driver.hpp, and prelude.hh comes before this file.
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

template class std::basic_string<char>;
template class std::vector<int>;
template class std::vector<std::string>;
template class std::vector<std::vector<int>>;

namespace {

constexpr long kCpuMicrosecondsPerCall = 500'000;
constexpr unsigned kWallSecondsPerRun = 20;
constexpr rlim_t kMemoryBytes = 256 << 20;
constexpr rlim_t kCompileSeconds = 60;
constexpr size_t kLongestAnswer = 2000;
constexpr int kAnswers = 3;

struct OutOfSteps {};
long steps_left = 0;

void set_limit(int resource, rlim_t value) {
  const rlimit limit{value, value};
  setrlimit(resource, &limit);
}

vector<string> split(const string& text, char separator) {
  vector<string> parts;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
  }
  return parts;
}

// Runs `work` in a child that cannot reach the driver's socket. Returns what it wrote to kAnswers.
template <class Work>
string output_of(Work work, int& status) {
  int ends[2];
  if (pipe(ends) != 0) exit(1);
  const pid_t child = fork();
  if (child < 0) exit(1);
  if (child == 0) {
    dup2(ends[1], kAnswers);
    const int nothing = open("/dev/null", O_RDWR);
    for (int descriptor = 0; descriptor < kAnswers; ++descriptor) dup2(nothing, descriptor);
    work();
    _exit(0);
  }
  close(ends[1]);
  string output;
  char block[4096];
  for (ssize_t size = 0; (size = read(ends[0], block, sizeof(block))) > 0;) output.append(block, size);
  close(ends[0]);
  waitpid(child, &status, 0);
  return output;
}

string load(const vector<string>& fields, vector<const char*> command) {
  if (fields.size() == 1) return "";
  FILE* source = fopen("variants.cc", "w");
  if (source == nullptr) exit(1);
  for (size_t i = 1; i < fields.size(); ++i) fputs(fields[i].c_str(), source);
  fclose(source);
  command.insert(command.end(), {"-shared", "variants.cc", "-o", "variants.so", nullptr});
  const auto compile = [&] {
    set_limit(RLIMIT_CPU, kCompileSeconds);
    dup2(kAnswers, STDERR_FILENO);
    execv(command[0], const_cast<char**>(command.data()));
    _exit(127);
  };
  int status = 0;
  const string messages = output_of(compile, status);
  if (status == 0) return "";

  // Each variant's lines are numbered as if it were a file called "variantINDEX".
  string errors;
  for (const string& line : split(messages, '\n')) {
    const bool is_error =
        line.find(" error: ") != string::npos || line.find(" required from here") != string::npos;
    int index = 0;
    if (is_error && sscanf(line.c_str(), "variant%d:", &index) == 1) {
      errors += to_string(index) + line.substr(line.find(' ')) + "\n";
    }
  }
  return errors.empty() ? "0 " + messages.substr(0, messages.find('\n')) : errors;
}

void make_calls(const string& index, long steps, const string& calls) {
  set_limit(RLIMIT_DATA, kMemoryBytes);
  alarm(kWallSecondsPerRun);
  void* library = dlopen("./variants.so", RTLD_LAZY);
  if (library == nullptr) _exit(1);
  const auto call =
      reinterpret_cast<void (*)(const char*, string&)>(dlsym(library, ("call" + index).c_str()));
  for (size_t start = 0, end = 0; start < calls.size(); start = end + 1) {
    const size_t tab = calls.find('\t', start);
    end = calls.find('\n', tab);
    const itimerval timer{{}, {0, kCpuMicrosecondsPerCall}};
    setitimer(ITIMER_PROF, &timer, nullptr);
    steps_left = steps;
    string answer;
    try {
      call(&calls[start], answer);
    } catch (...) {
      steps_left = -1;
    }
    if (steps_left < 0 || answer.size() > kLongestAnswer) answer = "failed";
    dprintf(kAnswers, "%s\n", answer.c_str());
    if (end > tab + 1 && calls.compare(tab + 1, end - tab - 1, answer) != 0) return;
  }
}

string run(const vector<string>& fields) {
  int status = 0;
  const string answers = output_of([&] { make_calls(fields[1], stol(fields[2]), fields[3]); }, status);
  if (status == 0) return answers;
  const bool is_late =
      WIFSIGNALED(status) && (WTERMSIG(status) == SIGPROF || WTERMSIG(status) == SIGALRM);
  return answers + (is_late ? "timeout\n" : "failed\n");
}

}  // namespace

namespace driver {

bool step() {
  if (--steps_left < 0) throw OutOfSteps();
  return false;
}

// malloc fills new memory with the complement of this byte.
void fill_heap(bool with_pattern) { mallopt(M_PERTURB, with_pattern ? 0xA5 : 0xFF); }

double read_number(const char*& text) {
  text += strspn(text, ", ");
  if (*text == 't' || *text == 'f') {
    const bool value = *text == 't';
    text += value ? strlen("true") : strlen("false");
    return value;
  }
  return strtod(text, const_cast<char**>(&text));
}

// Arguments are printable ASCII, so only quotes and backslashes are escaped.
string read_string(const char*& text) {
  string value;
  for (text = strchr(text, '"') + 1; *text != '"'; ++text) value += *text == '\\' ? *++text : *text;
  ++text;
  return value;
}

void read_opening(const char*& text) { text = strchr(text, '[') + 1; }

bool read_closing(const char*& text) {
  if (*text != ']') return false;
  ++text;
  return true;
}

void write_integer(long long value, string& out) { out += to_string(value); }

void write_real(double value, string& out) {
  char text[32];
  snprintf(text, sizeof(text), "%.16e", value);
  out += text;
}

void write_string(const string& value, string& out) {
  out += '"';
  for (const unsigned char letter : value.substr(0, kLongestAnswer)) {
    char text[8] = {static_cast<char>(letter)};
    if (!isprint(letter) || letter == '"' || letter == '\\') sprintf(text, "\\u%04x", letter);
    out += text;
  }
  out += '"';
}

}  // namespace driver

int main(int argc, char** argv) {
  for (uint32_t size = 0; fread(&size, sizeof(size), 1, stdin) == 1;) {
    string request(size, '\0');
    if (fread(request.data(), 1, size, stdin) != size) return 1;
    const vector<string> fields = split(request, '\0');
    const string reply = fields[0] == "load" ? load(fields, {argv + 1, argv + argc}) : run(fields);
    size = reply.size();
    fwrite(&size, sizeof(size), 1, stdout);
    fwrite(reply.data(), 1, size, stdout);
    fflush(stdout);
  }
}
