# What fmixbert needs from AWS, beside an EKS cluster that already runs Kubeflow.
terraform {
  required_version = ">= 1.9"
  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.46"
    }
  }
}

provider "aws" {
  region = var.region
  default_tags {
    tags = { project = "fmixbert" }
  }
}

data "aws_partition" "this" {}

data "aws_eks_cluster" "this" {
  name = var.cluster_name
}

locals {
  arn = "arn:${data.aws_partition.this.partition}"
}
