# `tofu test`: the provider's real schema with made-up answers, so it needs no account.
mock_provider "aws" {
  mock_data "aws_partition" {
    defaults = { partition = "aws" }
  }
  mock_data "aws_eks_cluster" {
    defaults = {
      vpc_config = [{
        cluster_security_group_id = "sg-cluster", endpoint_private_access = true, endpoint_public_access = false
        public_access_cidrs       = [], security_group_ids = [], subnet_ids = [], vpc_id = "vpc-1"
      }]
    }
  }
  mock_data "aws_subnet" {
    defaults = { map_public_ip_on_launch = false }
  }
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::111122223333:role/test" }
  }
  mock_resource "aws_launch_template" {
    defaults = { id = "lt-0123456789abcdef0" }
  }
  mock_resource "aws_eks_node_group" {
    defaults = {
      resources = [{ autoscaling_groups = [{ name = "gpu" }], remote_access_security_group_id = "" }]
    }
  }
}

variables {
  region        = "eu-west-1"
  cluster_name  = "ml"
  run_namespace = "shop"
  bucket        = "reviews"
  subnet_ids    = ["subnet-1"]

  node_security_group_ids = ["sg-nodes"]
}

run "with_github_and_an_export" {
  command = plan
  variables {
    github_repository = "shop@1/sentiment@2"
    exports           = ["s3://warehouse/reviews/"]
    export_key_arns   = ["arn:aws:kms:eu-west-1:111122223333:key/own"]
  }

  assert {
    condition     = aws_launch_template.gpu.vpc_security_group_ids == toset(["sg-cluster", "sg-nodes"])
    error_message = "GPU nodes must reach both the control plane and the other nodes."
  }
  assert {
    condition     = aws_eks_node_group.gpu.scaling_config[0].min_size == 0 && aws_autoscaling_group_tag.gpu["label/fmixbert/pool"].tag[0].value == "gpu"
    error_message = "The pool must scale to zero, and back from it."
  }
  assert {
    condition = [for statement in jsondecode(aws_iam_role_policy.workload["tasks"].policy).Statement : statement.Resource if contains(statement.Action, "s3:PutObject")] == [
      "arn:aws:s3:::reviews/fmixbert/*"
    ]
    error_message = "Tasks must write neither to the registry's files nor to an export."
  }
  assert {
    condition = alltrue([
      for policy in [aws_iam_role_policy.workload["tasks"].policy, aws_iam_role_policy.workflow["retrain"].policy] :
      alltrue([for needed in ["arn:aws:s3:::warehouse/reviews/*", "\"reviews\"", "key/own"] : strcontains(policy, needed)])
    ])
    error_message = "Tasks and retraining must be able to read the export."
  }
  assert {
    condition = alltrue([
      for name in ["retrain", "images"] :
      jsondecode(aws_iam_role.workflow[name].assume_role_policy).Statement[0].Condition.StringEquals["token.actions.githubusercontent.com:sub"] == "repo:shop@1/sentiment@2:ref:refs/heads/main"
    ])
    error_message = "Only this repository's main branch may assume a role."
  }
}

run "without_github" {
  command = plan
  assert {
    condition = toset([
      for rule in aws_s3_bucket_lifecycle_configuration.this.rule : rule.filter[0].prefix if contains(["checkpoints", "uploads", "artifacts", "monitoring", "backups"], rule.id)
    ]) == toset(["fmixbert/checkpoints/", "fmixbert/uploads/", "fmixbert/artifacts/", "fmixbert/monitoring/", "backups/"]) && length(aws_s3_bucket_lifecycle_configuration.this.rule) == 6
    error_message = "Neither a model nor the data of a schedule may expire."
  }
  assert {
    condition     = length(aws_iam_role.workflow) + length(aws_iam_openid_connect_provider.github) == 0
    error_message = "GitHub must not be trusted unless a repository is named."
  }
}

run "public_subnet" {
  command = plan
  override_data {
    target = data.aws_subnet.gpu
    values = { map_public_ip_on_launch = true }
  }
  expect_failures = [data.aws_subnet.gpu]
}

run "wildcards" {
  command = plan
  variables {
    github_repository = "shop/*"
    exports           = ["s3://warehouse/*"]
  }
  expect_failures = [var.github_repository, var.exports]
}
