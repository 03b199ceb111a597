/* The whole C ABI of trainhost. Start with base.h and plugin.h. */
#ifndef TRAINHOST_TRAINHOST_H
#define TRAINHOST_TRAINHOST_H

#include "adapters.h"
#include "classifier.h"
#include "dataset.h"
#include "huggingface.h"
#include "languages.h"
#include "logger.h"
#include "metric.h"
#include "model.h"
#include "monitor.h"
#include "optimizer.h"
#include "parallel.h"
#include "plugin.h"
#include "random.h"
#include "reward.h"
#include "runner.h"
#include "state_dict.h"
#include "task.h"
#include "tokenizer.h"

#endif
