#include "host/cli/command.hpp"

int main(int argc, char** argv) { return trainhost::run_command_line({argv + 1, argv + argc}); }
