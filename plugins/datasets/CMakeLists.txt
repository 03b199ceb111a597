bundle(dataset code SOURCES code.cpp code_formats.cpp LINK source_code rows)
bundle(dataset conll SOURCES conll.cpp LINK text_file Boost::headers)
bundle(dataset jsonl SOURCES chat_records.cpp conversation.cpp jsonl.cpp turn.cpp LINK rows)
bundle(dataset parallel
  SOURCES language_names.cpp parallel.cpp parallel_rows.cpp
  LINK rows ICU::uc)
bundle(dataset text SOURCES text.cpp LINK text_file)
bundle(dataset tokens SOURCES token_formats.cpp tokens.cpp LINK fmt::fmt)
