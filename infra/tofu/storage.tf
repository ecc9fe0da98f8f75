resource "aws_s3_bucket" "this" {
  bucket = var.bucket
}

resource "aws_s3_bucket_public_access_block" "this" {
  bucket                  = aws_s3_bucket.this.id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

resource "aws_s3_bucket_policy" "tls_only" {
  bucket = aws_s3_bucket_public_access_block.this.bucket
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Deny"
      Principal = "*"
      Action    = "s3:*"
      Resource  = [local.bucket, "${local.bucket}/*"]
      Condition = { Bool = { "aws:SecureTransport" = "false" } }
    }]
  })
}

resource "aws_s3_bucket_versioning" "this" {
  bucket = aws_s3_bucket.this.id
  versioning_configuration {
    status = "Enabled"
  }
}

resource "aws_s3_bucket_lifecycle_configuration" "this" {
  bucket = aws_s3_bucket_versioning.this.bucket

  rule {
    id     = "checkpoints"
    status = "Enabled"
    filter {
      prefix = "fmixbert/checkpoints/"
    }
    expiration {
      days = 14
    }
    # A run replaces its checkpoint every few minutes, and each is as large as several models.
    noncurrent_version_expiration {
      noncurrent_days = 1
    }
  }

  # Copies of local exports for single runs, and what tasks hand each other. A schedule's copy lies
  # under fmixbert/data/ and a registered model under mlflow/, and both stay.
  dynamic "rule" {
    for_each = ["uploads", "artifacts"]
    content {
      id     = rule.value
      status = "Enabled"
      filter {
        prefix = "fmixbert/${rule.value}/"
      }
      expiration {
        days = 30
      }
      noncurrent_version_expiration {
        noncurrent_days = 1
      }
    }
  }

  # Each run of the monitor pipeline stores every review of its batch again, with its prediction.
  # The report stays with the MLflow run.
  rule {
    id     = "monitoring"
    status = "Enabled"
    filter {
      prefix = "fmixbert/monitoring/"
    }
    expiration {
      days = 90
    }
    noncurrent_version_expiration {
      noncurrent_days = 1
    }
  }

  rule {
    id     = "backups"
    status = "Enabled"
    filter {
      prefix = "backups/"
    }
    expiration {
      days = 30
    }
  }

  rule {
    id     = "deleted"
    status = "Enabled"
    filter {}
    expiration {
      expired_object_delete_marker = true
    }
    noncurrent_version_expiration {
      noncurrent_days = 30
    }
    abort_incomplete_multipart_upload {
      days_after_initiation = 2
    }
  }
}

resource "aws_ecr_repository" "this" {
  name = "fmixbert"
  # Neither a node's cache nor the retraining fingerprint sees a tag move.
  image_tag_mutability = "IMMUTABLE"
  image_scanning_configuration {
    scan_on_push = true
  }
}

locals {
  bucket  = "${local.arn}:s3:::${var.bucket}"
  exports = [for uri in var.exports : regex("^s3://(?P<bucket>[^/]+)/(?P<prefix>.*)$", uri)]

  # Statements that grant one folder. Without the listing, a missing key would read as "forbidden".
  folder_access = { for folder in ["fmixbert", "mlflow"] : folder => [
    { Effect = "Allow", Action = ["s3:ListBucket"], Resource = local.bucket },
    {
      Effect   = "Allow"
      Action   = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]
      Resource = "${local.bucket}/${folder}/*"
    },
  ] }

  backup_access = [
    { Effect = "Allow", Action = ["s3:PutObject", "s3:AbortMultipartUpload"], Resource = "${local.bucket}/backups/*" },
  ]

  key_access = [for key in var.export_key_arns : { Effect = "Allow", Action = ["kms:Decrypt"], Resource = key }]

  data_access = flatten([local.folder_access.fmixbert, local.key_access, [for export in local.exports : [
    # A run may name the folder without its last slash.
    {
      Effect    = "Allow"
      Action    = ["s3:ListBucket"]
      Resource  = "${local.arn}:s3:::${export.bucket}"
      Condition = { StringLike = { "s3:prefix" = ["${export.prefix}*", trimsuffix(export.prefix, "/")] } }
    },
    {
      Effect   = "Allow"
      Action   = ["s3:GetObject"]
      Resource = "${local.arn}:s3:::${export.bucket}/${export.prefix}*"
    },
  ]]])
}
