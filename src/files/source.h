#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_strings.h"
#include "files/options.h"
#include "storage/object_store.h"

// Files of every format come out as records that ingestion already reads: JSON objects from JSON, and bare
// Avro from the rest. So a file's rows are named, typed, masked and transformed just as a topic's are.
namespace calve::files {

struct Input {
  std::string name;  // For messages, and for the format that its ending suggests.
  // It is opened again for each pass, so that thousands of files need not be open at once.
  std::function<Result<std::shared_ptr<const storage::ObjectReader>>()> open;
};

struct Records {
  ByteStrings values;
  std::vector<int64_t> places;  // For each, the line or row where it begins, counted from 1.
};

// A run of a source's records, about a mebibyte of them, that any thread may finish reading.
struct Piece {
  std::move_only_function<Result<Records>()> read;  // Call it once.
  double progress = 0;                              // The share of the source that lies before its end.
};

// Not thread-safe.
class Cursor {
 public:
  virtual ~Cursor() = default;
  // Nothing at the end.
  virtual Result<std::optional<Piece>> next() = 0;
};

// The records of one file, or of one sheet, which share a schema. Immutable.
class Source {
 public:
  struct Description {
    std::string name;                        // "prices.xlsx, sheet 2026"
    std::string place_word;                  // "line", "row" or "record"
    int64_t bytes = 0;                       // Its weight in a progress bar.
    std::optional<std::string> avro_schema;  // Nothing: each record is JSON.
    // Known if survey() has read every record, in which case each is sure to suit the schema.
    std::optional<int64_t> checked_records;
    std::vector<std::string> notes;  // What was detected or passed over, for whoever loads it.
  };

  virtual ~Source() = default;
  [[nodiscard]] virtual const Description& description() const = 0;
  // It may be read any number of times. The source must outlive the cursor and its pieces.
  [[nodiscard]] virtual Result<std::unique_ptr<Cursor>> read() const = 0;
};

// Works out how to read the inputs. A column of text or of cells gets one type in all of them, from all its
// values. Here and in reading, a file that is broken, ambiguous or past a limit is `invalid`, with a message
// that names its line or cell and the remedy. `on_progress` gets the share that is done, on the caller's
// thread.
Result<std::vector<std::unique_ptr<Source>>> survey(const std::vector<Input>& inputs, const Options& options,
                                                    const std::function<void(double)>& on_progress = {});

}  // namespace calve::files
