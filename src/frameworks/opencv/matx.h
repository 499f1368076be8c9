/* OpenCV's small arrays of a fixed size: cv::Matx, cv::Vec and cv::Scalar. */
#pragma once

#include "frameworks/reader.h"

bool matx_knows(const char *type_name);
tpk_error *matx_read(const struct reader *reader, struct lent value, struct object *ret);
