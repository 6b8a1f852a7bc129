#include "maintain/spill_file.h"

#include <unistd.h>

#include <arrow/api.h>
#include <arrow/io/file.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/compression.h>

#include "base/scratch_file.h"
#include "table/arrow_result.h"

namespace calve::maintain {
namespace {

constexpr int depth_max = 256;
constexpr const char* context = "cannot keep sorted rows in the temporary folder (set TMPDIR to use another)";

template <typename Outcome>
auto checked(Outcome&& outcome) {
  return in_context(context, table::from_arrow(std::forward<Outcome>(outcome), ErrorKind::unavailable));
}

}  // namespace

struct SpillFile::State {
  std::shared_ptr<arrow::io::FileOutputStream> output;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> writer;
  std::shared_ptr<arrow::ipc::RecordBatchStreamReader> reader;
};

Result<SpillFile> SpillFile::create(const std::shared_ptr<arrow::Schema>& schema) {
  const auto [path, descriptor] = CALVE_TRY(create_temporary_file());
  unlink(path.c_str());

  auto options = arrow::ipc::IpcWriteOptions::Defaults();
  options.use_threads = false;
  options.max_recursion_depth = depth_max;
  auto state = std::make_unique<State>(CALVE_TRY(checked(arrow::io::FileOutputStream::Open(descriptor))));
  options.codec = CALVE_TRY(checked(arrow::util::Codec::Create(arrow::Compression::LZ4_FRAME)));
  state->writer = CALVE_TRY(checked(arrow::ipc::MakeStreamWriter(state->output, schema, options)));
  return SpillFile(std::move(state));
}

SpillFile::SpillFile(std::unique_ptr<State> state) : state_(std::move(state)) {}
SpillFile::SpillFile(SpillFile&&) noexcept = default;
SpillFile& SpillFile::operator=(SpillFile&&) noexcept = default;
SpillFile::~SpillFile() = default;

Result<> SpillFile::write(const arrow::RecordBatch& batch) {
  return checked(state_->writer->WriteRecordBatch(batch));
}

Result<std::shared_ptr<arrow::RecordBatch>> SpillFile::read() {
  if (!state_->reader) {
    CALVE_TRY(checked(state_->writer->Close()));
    const auto input =
        CALVE_TRY(checked(arrow::io::ReadableFile::Open(dup(state_->output->file_descriptor()))));
    CALVE_TRY(checked(input->Seek(0)));
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.use_threads = false;
    options.max_recursion_depth = depth_max;
    *state_ = {.reader = CALVE_TRY(checked(arrow::ipc::RecordBatchStreamReader::Open(input, options)))};
  }
  return checked(state_->reader->Next());
}

}  // namespace calve::maintain
