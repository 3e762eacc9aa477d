# Graph R-CNN's sampling, losses and testing, to lay over a data set's base.
MODEL:
  RPN: {POST_NMS_TOPK_TEST: 256}
  ROI_RELATION_HEAD:
    FRAMEWORK: GraphRCNN
    SELF_PAIRS: false
    SAMPLER: {APPEND_GT: true}
    LOSS: {CLASS_WEIGHT_POWER: 0.0, BALANCE_BACKGROUND: true}
    OBJECT_NMS_THRESH: 0.5
