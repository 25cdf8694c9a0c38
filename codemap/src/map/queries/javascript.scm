(class_heritage [(identifier) (member_expression)] @extends)
(field_definition property: (_) @name value: [(arrow_function) (function_expression)]) @function
