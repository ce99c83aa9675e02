#!/bin/bash
# Cases of the other files, again on MooseFS. To run all of one there:
#
#     QUERN_TEST_FS=moosefs tests/cluster/run tests/cluster/nodes_test.sh
set -e
export QUERN_TEST_FS=moosefs
here=$(dirname "$0")
bash "$here/nodes_test.sh" from_a_login_node
bash "$here/node_faults_test.sh" a_dead_node
bash "$here/node_faults_test.sh" a_stale_worker
bash "$here/python_test.sh"
