#pragma once

#include <span>
#include <string>
#include <string_view>

#include <roaring/roaring64map.hh>

#include "iceberg/data_file.h"

// Deletion vectors, and the Puffin files that hold them.
namespace calve::iceberg {

// Rows of one data file, counting from 0.
using Positions = roaring::Roaring64Map;

// A blob of the type deletion-vector-v1.
std::string encode_deletion_vector(Positions positions);
// Anything else is `corrupt`.
Result<Positions> decode_deletion_vector(std::string_view blob);

// Gathers the deletion vectors of one commit.
class PuffinBuilder {
 public:
  explicit PuffinBuilder(std::string location);

  void add(const DataFile& data, const Positions& deleted);

  struct Built {
    std::string bytes;
    std::vector<DataFile> vectors;  // In the order in which they were added.
  };
  Built finish() &&;

 private:
  std::string location_;
  Built built_;
};

}  // namespace calve::iceberg
