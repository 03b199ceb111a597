#pragma once

#include <list>

#include "host/task/task.hpp"

namespace trainhost {

// Refuses a dataset with a column of text that none of its tasks reads, since the model would never
// see it. Parallel text may have more languages than are used, unless records are lost to them.
void refuse_unread_columns(const Datasets& data, const std::list<Task>& tasks);

}  // namespace trainhost
