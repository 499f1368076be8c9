/* PyTorch's autograd graph, one node at a time. */
#pragma once

#include "frameworks/graph.h"

extern const struct graph_source torch_graph;
