#include "base/text.h"
#include "files/testing/workbooks.h"
#include "targets.h"

namespace calve::fuzz {
namespace {

// What a survey accepts must then be read, as records that suit their schema.
void read_as_file(std::string bytes) {
  const files::Options options{
      .known_types = {{"a", iceberg::decimal_of(9, 2)}, {"b", {iceberg::TypeId::timestamp}}}};
  const auto contents = files::testing::read_bytes(std::move(bytes), {}, options);
  CALVE_CHECK(contents || (contents.error().kind == ErrorKind::invalid &&
                           !contents.error().message.ends_with("changed while it was being read")));
}

}  // namespace

void file(std::string_view input) {
  // Arrow's readers and the Avro container have other fuzzers.
  if (!input.starts_with("PAR1") && !input.starts_with("ORC") && !input.starts_with("Obj"))
    read_as_file(std::string(input));
}

void xlsx(std::string_view input) {
  std::vector<std::string> parts = split(input, '\n');
  parts.resize(4);
  read_as_file(files::testing::Xlsx{{{"One", parts[0]}, {"Two", parts[3]}}, parts[1], parts[2]}.bytes());
}

}  // namespace calve::fuzz
