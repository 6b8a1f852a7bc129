#pragma once

#include "files/input_file.h"

namespace calve::files {

// An Avro container's records, as they are and with its own schema.
Result<std::unique_ptr<Source>> avro_source(InputFile file);

}  // namespace calve::files
